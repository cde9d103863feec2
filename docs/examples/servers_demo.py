"""One query over Postgres, CSV and MongoDB. Loads the sample data, then runs servers.relix.

POSTGRES_URL, and MONGODB_URI with MONGODB_DATABASE, name two empty databases. `make demo-servers` provides them.
"""

import os
from pathlib import Path

import psycopg
import pymongo

import relix

HERE = Path(__file__).parent
TICKETS = [
    {"customer_id": 1, "state": "closed", "subject": "Wrong invoice address"},
    {"customer_id": 2, "state": "open", "subject": "Two boxes arrived damaged"},
    {"customer_id": 3, "state": "closed", "subject": "Change of delivery day"},
    {"customer_id": 4, "state": "open", "subject": "Where is order 106?", "tags": ["urgent"]},
    {"customer_id": 5, "state": "open", "subject": "Refund not received"},
]

with psycopg.connect(os.environ["POSTGRES_URL"]) as shop:
    shop.execute((HERE / "shop.sql").read_text(encoding="utf-8"))
with pymongo.MongoClient(os.environ["MONGODB_URI"]) as support:
    support[os.environ["MONGODB_DATABASE"]].tickets.insert_many(TICKETS)

with relix.open() as db:
    [report] = db.load(HERE / "servers.relix")
    print("Customers with an open ticket. Orders are in Postgres, tickets in MongoDB, and targets in a CSV file.\n")
    report.show()
    print("\nThe plan, to be read from the bottom up. Each PushedScan is what a server was sent.\n")
    print(report.optimized().explain())
