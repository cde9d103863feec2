"""The dimensions in which a query can grow. Each prepares its work for a size; the work checks its own answer."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import relix
from tests.support.databases import execute

HERE_AND_PUSHED = ("here", "Postgres", "SQLite")


@dataclass
class Place:
    """Where a dimension's tables are kept."""

    db: relix.Session
    name: str
    url: str
    folder: Path

    def __post_init__(self):
        if self.name in ("SQLite", "DuckDB"):
            self.url = f"{self.name.lower()}:///{self.folder}/tables.db"

    def table(self, columns, rows):
        """Makes a table of whole numbers, and gives its name."""
        if self.name == "here":
            self.db.table("T", pa.table(dict(zip(columns, zip(*rows, strict=True), strict=True))))
            return "T"
        values = ", ".join(f"({', '.join(map(str, row))})" for row in rows)
        heading = ", ".join(f"{each} INTEGER" for each in columns)
        return self.fill(f"CREATE TABLE t ({heading}); INSERT INTO t VALUES {values}")

    def fill(self, script):
        execute(self.url, f"DROP TABLE IF EXISTS t; {script}")
        self.db.connection("d", self.url)
        return "d.t"

    def connect(self):
        if self.name == "SQLite":
            return sqlite3.connect(self.url.removeprefix("sqlite:///"))
        import psycopg

        from tests.support.servers.mariadb import connect_mariadb

        return psycopg.connect(self.url) if self.name == "Postgres" else connect_mariadb(self.url)


@dataclass(frozen=True)
class Dimension:
    title: str
    usual: int
    places: tuple[str, ...]
    prepare: Callable  # given a Place and a size: the work, which gives the native queries that it sent


DIMENSIONS = {}


def dimension(title, usual, places=HERE_AND_PUSHED):
    return lambda prepare: DIMENSIONS.setdefault(prepare.__name__, Dimension(title, usual, places, prepare))


def answering(build, expected, seen=sorted):
    def work():
        result = build().run()
        assert seen(map(tuple, result.rows)) == expected
        return [each.description.partition(": ")[2] for each in result.events if each.code == "PUSHDOWN"]

    return work


@dimension("computed columns", 150)
def columns(place, size):
    names = [f"c{n}" for n in range(size)]
    text = f"π {', '.join(f'{each} + 1 → {each}' for each in names)} (σ c0 = 0 ({place.table(names, [range(size)])}))"
    return answering(lambda: place.db.relation(text), [tuple(range(1, size + 1))])


@dimension("CSV columns with decimal commas", 20, ("here",))
def csv_columns(place, size):
    lines = [[f"c{n}" for n in range(size)], *([f"{row},5"] * size for row in range(20))]
    (file := place.folder / "wide.csv").write_text("".join(";".join(line) + "\n" for line in lines))
    return answering(lambda: place.db.read_csv(file), [(row + 0.5,) * size for row in range(20)])


@dimension("chained steps that read a column three times", 10, (*HERE_AND_PUSHED, "MariaDB", "DuckDB"))
def steps(place, size):
    table = place.table(["k"], [(1000,), (2000,), (size,)])

    def build():
        relation = place.db.relation(table)
        for _ in range(size):
            relation = relation.with_columns(k="IIf(k > 0, k - 1, k + 1)")
        return relation.select("k > 0")

    return answering(build, [(1000 - size,), (2000 - size,)])


@dimension("joins", 10, (*HERE_AND_PUSHED, "MariaDB"))
def joins(place, size):
    table = place.table(["k", "v"], [(n, (n + 1) % 100) for n in range(100)])
    text = " ⋈ ".join(f"(π k → k{n}, v → k{n + 1} ({table}))" for n in range(size + 1))
    expected = [(n, (n + size + 1) % 100) for n in range(100)]
    return answering(lambda: place.db.relation(f"π k0, k{size + 1} ({text})"), expected)


@dimension("distinct aggregates", 20)
def distinct_aggregates(place, size):
    table = place.table(["k", "v"], [(n % 2, n) for n in range(20)])
    text = f"γ k, {', '.join(f'COUNT(DISTINCT v % {n + 1}) → c{n}' for n in range(size))} ({table})"
    expected = [(k, *(len({v % (n + 1) for v in range(k, 20, 2)}) for n in range(size))) for k in range(2)]
    return answering(lambda: place.db.relation(text), expected)


@dimension("members of a list", 2000)
def members(place, size):
    text = f"σ k ∈ {{{', '.join(str(2 * n) for n in range(size))}}} ({place.table(['k'], [(1,), (2,)])})"
    return answering(lambda: place.db.relation(text), [(2,)])


@dimension("rows in a list", 400)
def pairs(place, size):
    table = place.table(["k", "v"], [(1, 2), (2, 2)])
    text = f"σ (k, v) ∈ {{{', '.join(f'({n}, {n + 1})' for n in range(size))}}} ({table})"
    return answering(lambda: place.db.relation(text), [(1, 2)])


@dimension("conditions, one of which stays here", 50, ("Postgres",))
def conditions(place, size):
    place.db.function("Same", lambda text: text, ["STRING"], "STRING")
    tests = " ∧ ".join(f"k ≠ {n + 2}" for n in range(size))
    text = f"σ {tests} ∧ Same(CAST(k AS STRING)) = '1' ({place.table(['k'], [(0,), (1,), (2,)])})"
    return answering(lambda: place.db.relation(text), [(1,)])


@dimension("keys of a PIVOT, and its rows", 200, ("here", "Postgres"))
def pivot(place, size):
    table = place.table(["g", "k", "v"], [(n % 2, n, n + 1) for n in range(size)])
    return answering(
        lambda: place.db.relation(f"PIVOT v BY k PER g ({table})"),
        size * (size + 1) // 2,
        lambda rows: sum(cell or 0 for row in rows for cell in row[1:]),
    )


@dimension("files", 100, ("CSV", "Parquet"))
def files(place, size):
    for n in range(size):
        if place.name == "CSV":
            (place.folder / f"{n}.csv").write_text(f"k,v\n{n},1\n")
        else:
            pq.write_table(pa.table({"k": [n], "v": [1]}), place.folder / f"{n}.parquet")
    read = place.db.read_csv if place.name == "CSV" else place.db.read_parquet
    return answering(lambda: read(f"{place.folder}/*.{place.name.lower()}"), [(n, 1) for n in range(size)])


@dimension("bytes in each of 4,000 cells, to Parquet", 10_000, ("CSV", "Parquet", "Postgres", "SQLite", "MariaDB"))
def cells(place, size):
    count, file = 4000, place.folder / f"cells.{place.name.lower()}"
    if place.name == "CSV":
        with file.open("w") as out:
            out.writelines(f"{n},{'x' * size}\n" if n else "k,v\n" for n in range(count + 1))
    elif place.name == "Parquet":
        with pq.ParquetWriter(file, pa.schema({"k": pa.int64(), "v": pa.string()})) as writer:
            for start in range(0, count, 100):
                keys = range(start, start + 100)
                writer.write_table(pa.table({"k": keys, "v": [f"{n}".ljust(size, "x") for n in keys]}))
    else:
        text = f"printf('%.{size}c', 'x')" if place.name == "SQLite" else f"repeat('x', {size})"
        digits = " UNION ALL ".join(f"SELECT {n} AS n" for n in range(count // 100))
        hundred = " UNION ALL ".join(f"SELECT {n} AS n" for n in range(100))
        place.fill(
            f"CREATE TABLE t (k INTEGER, v {'LONGTEXT' if place.name == 'MariaDB' else 'TEXT'});"
            f"INSERT INTO t SELECT 100 * a.n + b.n, {text} FROM ({digits}) a, ({hundred}) b"
        )

    def work():
        read = place.db.read_csv if place.name == "CSV" else place.db.read_parquet
        (place.db.relation("d.t") if place.url else read(file)).write_parquet(place.folder / "copy.parquet")
        assert pq.read_metadata(place.folder / "copy.parquet").num_rows == count

    return work


@dimension("views, each on the last", 20)
def views(place, size):
    script = f"V0 := {{ {place.table(['k'], [(1,), (2,)])} }};" + "".join(
        f"V{n + 1} := {{ π k + 1 → k (σ k > {n} (V{n})) }};" for n in range(size)
    )
    return answering(lambda: place.db.define(script).relation(f"V{size}"), [(size + 1,), (size + 2,)])


@dimension("views, each reading the last twice", 4, (*HERE_AND_PUSHED, "MariaDB"))
def shared_views(place, size):
    script = f"V0 := {{ {place.table(['k'], [(1,), (2,)])} }};" + "".join(
        f"V{n + 1} := {{ π k + 1 → k (V{n}) ∪ π k + 1 → k (σ k > {n} (V{n})) }};" for n in range(size)
    )
    return answering(lambda: place.db.define(script).relation(f"V{size}"), [(size + 1,), (size + 2,)])


@dimension("rounds of a loop", 30, ("here", "Postgres"))
def rounds(place, size):
    text = f"ITERATE F ({place.table(['k'], [(1,), (2,)])}, π k + 1 → k (F)) ROUNDS {size}"
    return answering(lambda: place.db.relation(text), [(size + 1,), (size + 2,)])
