"""One query over SQLite, CSV and Parquet. Makes the sample data in a temporary folder, then runs files.relix."""

import sqlite3
import tempfile
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import relix

HERE = Path(__file__).parent

with tempfile.TemporaryDirectory() as folder:
    with closing(sqlite3.connect(f"{folder}/shop.db")) as shop:
        shop.executescript((HERE / "shop.sql").read_text(encoding="utf-8"))
    refunds = pa.table({"refunded_order": [102, 108], "refund": [Decimal("35.10"), Decimal("120.00")]})
    pq.write_table(refunds, f"{folder}/refunds.parquet")

    with relix.open(env={"SHOP_FOLDER": folder}) as db:
        [report] = db.load(HERE / "files.relix")
        print(report.optimized().explain())
        report.show()
