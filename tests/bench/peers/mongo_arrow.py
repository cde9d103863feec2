"""Runs in an environment of its own, as pymongoarrow pins PyArrow: prints its least CPU seconds, and the rows read."""

import json
import sys
import time

import pyarrow as pa
import pymongo
from pymongoarrow.api import Schema, find_arrow_all

uri, database, collection, types, runs = json.loads(sys.argv[1])
schema = types and Schema({name: pa.type_for_alias(alias) for name, alias in types.items()})
with pymongo.MongoClient(uri) as client:
    times = []
    for _ in range(runs):
        started = time.process_time()
        table = find_arrow_all(client[database][collection], {}, schema=schema)
        times.append(time.process_time() - started)
print(json.dumps([min(times), table.num_rows]))
