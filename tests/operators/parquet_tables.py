"""Test data as Parquet sources."""

import pyarrow as pa
import pyarrow.parquet as pq

import relix


class Tables:
    """A session whose tables are files in a folder."""

    def __init__(self, folder, **options):
        self._folder, self._session = folder, relix.open(base_dir=folder, **options)
        self.define, self.relation = self._session.define, self._session.relation

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._session.close()

    def table(self, name, data):
        pq.write_table(pa.Table.from_pylist(data) if isinstance(data, list) else data, self._folder / f"{name}.parquet")
        self.define(f'source {name} from parquet("{name}.parquet");')
