import subprocess
import sys

from tests.bench.engine.startup import OURS, SALES

HEAVY = "click httpx networkx ortools pandas polars prompt_toolkit psycopg pyarrow.compute pymongo scipy sqlalchemy"


def test_a_query_over_a_csv_file_loads_no_heavy_library(tmp_path):
    (tmp_path / "sales.csv").write_text(SALES)
    program = f"{OURS}\nimport sys\nprint(*sys.modules)"
    answer, loaded = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).splitlines()
    assert answer == "[('jam', 2), ('tea', 4)]"
    assert set(HEAVY.split()) & set(loaded.split()) == set()
    assert [name for name in loaded.split() if name.startswith("relix") and ".spark" in name] == []
