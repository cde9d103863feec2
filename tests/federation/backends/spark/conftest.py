import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix
from tests.support.servers.spark import spark_client


@pytest.fixture
def big(spark, tmp_path):
    """A session on the cluster, with the same folder as `db`."""
    with relix.open(spark=spark, base_dir=tmp_path, env={}) as session:
        yield session


@pytest.fixture
def client(spark):
    with spark_client(spark) as session:
        yield session


class Both:
    """The same declarations with the cluster and without it."""

    def __init__(self, big, small, folder):
        self.big, self.small, self.folder = big, small, folder

    def define(self, text):
        self.big.define(text)
        self.small.define(text)

    def parquet(self, name, **columns):
        pq.write_table(pa.table(columns), self.folder / f"{name}.parquet")
        self.define(f'source {name} from parquet("{name}.parquet");')

    def run(self, text, in_order=False):
        """The cluster's result, which is also the local one."""
        found, expected = self.big.relation(text).run(), self.small.relation(text).to_list()
        arranged = list if in_order else lambda rows: sorted(rows, key=repr)
        assert arranged(found.rows) == arranged(expected)
        return found

    def fetched(self, text, in_order=False):
        """Checks the answer and that only it left the cluster. Gives the descriptions of what happened there."""
        assert self.big.relation(text).optimized().plan().plan.op == "PushedScan"
        found = self.run(text, in_order)
        assert [event.rows for event in found.events if event.code == "SCAN"][-1] == len(found.rows)
        return [event.description for event in found.events if event.code in ("SEND", "CLUSTER")]


@pytest.fixture
def both(big, db, tmp_path):
    return Both(big, db, tmp_path)
