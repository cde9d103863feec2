"""The parsers of our own, each fed damaged input through the public API. Only a RelixError may come of it."""

import random
import re
import tempfile
import traceback
from contextlib import suppress
from itertools import islice
from pathlib import Path

import relix
from tests.conformance.cases import CASES
from tests.fuzzing.mutation import mutated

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


def _run(db, script):
    db.validate(script)
    for relation in db.script(script):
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


TARGETS = {each.__name__: each for each in (scripts, inline_tables, logs, gedcom, data_paths)}


def fault(target, seed):
    """What went wrong with the input of this seed, or None."""
    limits = {"timeout": 5, "max_fixpoint_rounds": 100, "memory_limit": "500MB", "threads": 1}
    with tempfile.TemporaryDirectory() as folder, relix.open(base_dir=folder, env={}, **limits) as db:
        script = TARGETS[target](random.Random(seed), Path(folder))
        try:
            with suppress(relix.RelixError):
                _run(db, script)
        except Exception:
            inputs = [file.read_bytes() for file in Path(folder).iterdir()]
            return f"{target}, seed {seed}: {script[-600:]!r} {inputs}\n{traceback.format_exc(-4)}"
    return None
