"""The parsers of our own, each fed damaged input. Only a result or a RelixError may come of it."""

import random
import re
import tempfile
import traceback
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path

import relix
from relix_dialects.types import Plain
from relix_federation.core.errors import SourceError
from relix_federation.http.links import find_next_link
from tests.conformance.cases import CASES
from tests.federation.backends.mongodb.test_raw_bson import any_value, check
from tests.fuzzing.mutation import mutated
from tests.sql import reference, test_cases

# A damaged script must not find its way to any file or server.
_REACHES_OUT = re.compile(r"\b(?:connection|import|from\s+(?!generator\b))", re.IGNORECASE)
_SCRIPTS = [text for case in CASES if not _REACHES_OUT.search(text := case.values[0]["script"])]
_TABLES = [
    '[\n| id | name | at | x |\n|---|---|---|---|\n| 1 | "a | b" | 2024-03-01T09:00:00Z | 1.50 |\n| 2 | | | -3 |\n]',
    "[\n| day | clock | span | ok |\n|:--|--:|---|---|\n| 2024-03-01 | 09:30:00.5 | PT1H30M | true |\n]",
    'csv[\n who, starts, note\n Ann, 8, "x, ""y"""\n Bo, 1e3,\n]',
]
_LOGS = {
    "common": '10.0.0.1 - ivy [05/Jan/2025:23:30:00 -0200] "GET /a?q=1 HTTP/1.1" 200 512\n',
    "combined": '::1 - - [06/Feb/2024:00:00:05 +0000] "POST /\\"x HTTP/2" 404 - "-" "Mozilla/5.0 (X11)"\n',
    "%h %t %D %{X-Id}i %%": "a [06/Jan/2025:00:00:05 +0000] 1500 k1 %\n",
    "$remote_addr $time_iso8601 $request_time [$http_x_id]": "a 2025-01-06T00:00:05+02:00 0.015 [k 1]\n",
}
_GEDCOM = """0 HEAD\n1 CHAR UTF-8\n0 @I1@ INDI\n1 NAME Ada /Byrne/\n1 SEX F\n1 BIRT\n2 DATE 7 MAR 1921\n2 PLAC Cork
1 DEAT\n2 DATE ABT 1990
0 @I2@ INDI\n1 NAME Bo\n2 CONC b\n0 @F1@ FAM\n1 HUSB @I2@\n1 WIFE @I1@\n1 CHIL @I3@\n0 TRLR\n"""
_PATHS = ["$.data.pages[0].rows", "data['odd.name'][*]", '$["data"].pages', "$"]
_DOCUMENT = '{"data": {"pages": [{"rows": [{"n": 1}]}], "odd.name": [{"n": 2}]}}'
_CSV = [
    'id,name,at,price\n1,"Ann, B",2024-03-01 09:30,1.50\n2,"say ""hi""\nthere",2024-03-02 10:00,-3\n007,,,\n',
    "Sales by month\n\nday;amount;ok\r\n31.01.2024;1.234,50;yes\r\n29.02.2024;7,25;no\r\nTotal;1.241,75;\r\n",
    "sep=|\nday|clock|share\n13/03/2024|9:30 PM|12%\n5 Mar 2024|09:30:15.5|1e3\n",
    "\ufeffa\tb\n1\t1,000.5\n\n2\t(3)\na\tb\n3\t$4\n",
]
_FOLDERS = ["day=2024-01-02", "n=007", "city=S%C3%A3o%20Paulo", "k=__HIVE_DEFAULT_PARTITION__", "at=2024-01-02 09%3A30"]
_TIMES = [
    ("{} '{}'", "DATE", "2024-02-29"),
    ("{} '{}'", "TIMESTAMP", "2024-03-01T09:30:00.123456789+01:00"),
    ("{} '{}'", "TIMESTAMPTZ", "2024-03-01T09:00:00[Asia/Tokyo]"),
    ("{} '{}'", "DURATION", "-P1Y2M3DT4H5M6.5S"),
    ("{} '{}'", "INTERVAL", "1.5 months 2 hours ago"),
    ("CAST('{1}' AS {0})", "TIME", "23:59:59.5"),
    ("CAST('{1}' AS {0})", "DURATION", "1 month 2 days 03:00:00"),
    ("TRY_CAST('05 Jan 2024 9:30 PM' AS {} FORMAT '{}')", "TIMESTAMP", "%d %b %Y %I:%M %p"),
    ("TO_CHAR({} '2024-03-01', '{}')", "DATE", 'Dy FMDD FMMonth YYYY "at" HH12:MI am'),
]
_LINKS = ['</x?p=2>; title="a; \\"b"; rel="prev next", </x;v=1>; REL=last', "<?p=3>;rel=next;anchor=#a;x"]


@contextmanager
def _bounded_session():
    """A session with tight limits, and the empty folder that its paths start in."""
    limits = {"timeout": 5, "max_fixpoint_rounds": 100, "memory_limit": "500MB", "threads": 1}
    with tempfile.TemporaryDirectory() as folder, relix.open(base_dir=folder, env={}, **limits) as db:
        yield db, Path(folder)


def _run(db, script):
    db.validate(script)
    for relation in db.script(script):
        _read(relation)


def _read(relation):
    relation.render()
    with relation.stream() as rows:
        list(islice(rows, 100))


def _write(file, text):
    file.write_bytes(text.encode(errors="surrogateescape"))


def _quoted(text):
    return '"' + text.rstrip("\\").replace('"', '\\"') + '"'


def scripts(chance, folder):
    script = mutated(chance, chance.choice(_SCRIPTS), _SCRIPTS)
    return "" if _REACHES_OUT.search(script) else script


def inline_tables(chance, folder):
    return f"T := {mutated(chance, chance.choice(_TABLES), _TABLES)};\nquery {{ T }};"


def logs(chance, folder):
    format_, line = chance.choice(list(_LOGS.items()))
    if chance.random() < 0.3:
        format_ = mutated(chance, format_, list(_LOGS))
    else:
        line += mutated(chance, line, list(_LOGS.values()))
    _write(folder / "input", line)
    options = f'path: "input", format: {_quoted(format_)}, onError: "{chance.choice(("refuse", "skip"))}"'
    return f"connection c from log {{ {options} }}; query {{ c.input }};"


def gedcom(chance, folder):
    _write(folder / "input", mutated(chance, _GEDCOM, [_GEDCOM]))
    query = chance.choice(("π id, name, surname (c.individuals)", "π birth (c.individuals)", "c.families"))
    return f'connection c from gedcom {{ path: "input" }}; query {{ {query} }};'


def data_paths(chance, folder):
    _write(folder / "input", _DOCUMENT)
    path = _quoted(mutated(chance, chance.choice(_PATHS), _PATHS))
    return f'source S from json("input") {{ records: {path} }}; query {{ S }};'


def csv_files(chance, folder):
    _write(folder / "input", mutated(chance, chance.choice(_CSV), _CSV))
    options = chance.choice(["", "", '{ rejects: "bad.csv" }', "{ schema: { day: DATE } }", "{ footer: 1 }"])
    return f'source S from csv("input") {options}; query {{ S }};'


def partition_folders(chance, folder):
    whole = chance.choice(_FOLDERS)
    for name in (whole, re.sub(r"[/\0]", "", mutated(chance, whole, _FOLDERS))[:60].strip(".")):
        (folder / "lake" / name).mkdir(parents=True, exist_ok=True)
        _write(folder / "lake" / name / "part.csv", "v\n1\n")
    return 'source S from csv("lake"); query { S };'


def times(chance, folder):
    form, type_, text = chance.choice(_TIMES)
    damaged = mutated(chance, text, [each for *_, each in _TIMES]).replace("'", "''")
    return f"query {{ π {form.format(type_, damaged)} (UNIT) }};"


def _scripted(write):
    """The target that runs the script which `write` gives, beside the files that it makes."""

    def target(chance, shown):
        with _bounded_session() as (db, folder):
            script = write(chance, folder)
            files = (each for each in folder.rglob("*") if each.is_file())
            shown += [script[-600:], {str(each.relative_to(folder)): each.read_bytes()[:600] for each in files}]
            _run(db, script)

    return target


@cache
def _sql_tables():
    with reference.connect() as duck:
        duck.execute((test_cases.HERE / "tables.sql").read_text(encoding="utf-8"))
        return {name: duck.sql(f'FROM "{name}"').to_arrow_table() for name in reference.tables_of(duck)}


def sql(chance, shown):
    """Most damaged SQL is refused at once, so a session is given inputs until it has run one."""
    queries = [case.values[0] for case in test_cases.CASES]
    with _bounded_session() as (db, _):
        for name, table in _sql_tables().items():
            db.table(name, table)
        while True:
            shown[:] = [mutated(chance, chance.choice(queries), queries)]
            with suppress(relix.ParseError, relix.AnalysisError):
                return _read(db.from_sql(shown[0]))


def link_headers(chance, shown):
    """The parser is called by itself, so that no damaged link is followed."""
    shown.append(header := mutated(chance, chance.choice(_LINKS), _LINKS))
    with suppress(SourceError):
        assert (find_next_link([header]) or "") in header


def bson_batches(chance, shown):
    """A server sends no damaged BSON, so these are random documents, which must read as pymongo reads them."""
    shown.append(values := [any_value(chance) for _ in range(chance.choice((1, 20, 200)))])
    check(chance.choice((Plain.ANY, Plain.STRING)), values)


_WRITERS = scripts, inline_tables, logs, gedcom, data_paths, csv_files, partition_folders, times
TARGETS = {each.__name__: _scripted(each) for each in _WRITERS}
TARGETS |= {each.__name__: each for each in (sql, link_headers, bson_batches)}


def fault(target, seed):
    """What went wrong with the input of this seed, or None."""
    shown = []
    try:
        with suppress(relix.RelixError):
            TARGETS[target](random.Random(seed), shown)
    except Exception:
        return f"{target}, seed {seed}: {str(shown)[:2000]}\n{traceback.format_exc(-4)}"
    return None
