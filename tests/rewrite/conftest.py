from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relix

FILES = {
    "file.csv": "id,x\n1,not a number\n2,3\n",
    "other.csv": "id,x\n2,4\n5,6\n",
    "docs.json": '[{"a": 1, "b": "p", "x": 9}, {"a": 2}, {"a": 3, "b": "q"}, {"b": "p"}]',
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """A session over the small tables of tables.relix."""
    folder = tmp_path_factory.mktemp("tables")
    for name, text in FILES.items():
        (folder / name).write_text(text, "utf-8")
    pq.write_table(pa.table({"f": [0.1, 1e-15, 0.7]}), folder / "floats.parquet")
    with relix.open(base_dir=folder, threads=1) as session:
        session.define((Path(__file__).parent / "tables.relix").read_text("utf-8"))
        yield session
