"""Inputs: the files, pipes and URLs that `-i NAME=[FORMAT:]LOCATION` binds to relations."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

import relix
from relix.algebra.relations import Name
from relix.algebra.statements import Field, SourceDeclaration
from relix.algebra.symbols import Options
from relix.algebra.types import ANY, StructType
from relix.cli.options import Settings
from relix.errors import ParseError, QueryExecutionError
from relix.syntax.lexer.keywords import STATEMENT_WORD
from relix.syntax.parser.parse import parse_script, parse_type
from relix_federation.core.errors import SourceError
from relix_federation.files.compression import without_compression_suffix
from relix_federation.files.datasets.listing import is_data_file, list_names
from relix_federation.files.datasets.table_folders import find_table_format
from relix_federation.files.stores.locations import Remote, Stores, is_store_url
from relix_federation.http.downloads import Downloads
from relix_federation.http.secrecy import shown_url

_SPOOL_PREFIX = "relix-input-"
_DATABASE_URL = re.compile(r"(?i)(jdbc:)?(postgres(ql)?|mysql|mariadb|sqlite|duckdb)(\+\w+)?://")
_FORMATS: dict[str, tuple[str, Options]] = {
    "csv": ("csv", (("header", True),)),
    **dict.fromkeys(("tsv", "tab"), ("csv", (("header", True), ("delimiter", "\\t"), ("escapes", True)))),
    **dict.fromkeys(("json", "ndjson", "jsonl"), ("json", ())),
    **{kind: (kind, ()) for kind in ("parquet", "delta", "iceberg")},
    **dict.fromkeys(("excel", "xlsx", "xlsm", "xlsb", "xls", "ods"), ("excel", ())),
}


@dataclass(frozen=True)
class Input:
    source: SourceDeclaration

    def declare(self, session: relix.Session) -> None:
        """Declares the input. A JSON input gets its records' fields as a heading, so that every operator takes it."""
        session.script([self.source])
        if self.source.kind == "json" and self.source.schema is None:
            names = session.relation(Name((self.source.name,))).limit(0).run().schema.names
            if names and len(set(map(str.lower, names))) == len(names):
                session.script([self.source.replace(schema=tuple(Field(name, ANY) for name in names))])


def _split(given: str) -> tuple[str, str]:
    """Splits `[FORMAT:]LOCATION`. A missing format is empty."""
    prefix, colon, rest = given.partition(":")
    return (prefix.lower(), rest) if colon and prefix.lower() in _FORMATS else ("", given)


def format_of(location: str) -> str | None:
    """The format that a file's extension names."""
    if location.endswith(".metadata.json") and Path(location).parent.name == "metadata":
        return "iceberg"
    extension = Path(without_compression_suffix(location.lower())).suffix[1:]
    return extension if extension in _FORMATS else None


def count_stdin_inputs(settings: Settings) -> int:
    """Counts the inputs that read standard input."""
    return sum(_split(each)[1] == "-" for each in settings.inputs.values())


@contextmanager
def bind_inputs(settings: Settings) -> Iterator[list[Input]]:
    schemas = {name.lower(): text for name, text in settings.schemas.items()}
    if unknown := schemas.keys() - map(str.lower, settings.inputs):
        raise click.UsageError(f"--schema names {min(unknown)}, which no -i binds")
    options = {name.lower(): text for name, text in settings.input_options.items()}
    if unknown := options.keys() - map(str.lower, settings.inputs):
        raise click.UsageError(f"--options names {min(unknown)}, which no -i binds")
    if count_stdin_inputs(settings) > 1:
        raise click.UsageError("only one input can be standard input")
    with tempfile.TemporaryDirectory(prefix=_SPOOL_PREFIX, ignore_cleanup_errors=True) as folder:
        yield [
            _with_options(
                _input(name, given, schemas.get(name.lower()), Path(folder), settings.remote, name.lower() in options),
                options.get(name.lower()),
            )
            for name, given in settings.inputs.items()
        ]


def _input(name: str, given: str, schema: str | None, folder: Path, remote: bool, has_options: bool) -> Input:
    if not STATEMENT_WORD.fullmatch(name):
        raise click.UsageError("an input's name must be a plain word: write -i NAME=FILE")
    if _DATABASE_URL.match(given):
        declaration = f'connection {name} from database {{ url: "${{URL}}" }};'
        raise click.UsageError(f"-i takes a file; declare a database with -e '{declaration}', then read {name}.TABLE")
    format, location = _split(given)
    is_url = location.lower().startswith(("http://", "https://"))
    shown = shown_url(location) if is_url else location
    # The options may name another endpoint than the one that would be asked.
    may_list = not is_url and not (has_options and is_store_url(location))
    format = format or format_of(shown) or (_format_of_folder(name, location) if may_list else "")
    if not format:
        raise click.UsageError(f"say what format {name} has: -i {name}=csv:{shown}, or {', '.join(list(_FORMATS)[1:])}")
    if is_url and not (remote and location.lower().startswith("https")):
        raise click.UsageError(f"the input {name} is a URL, which must be https and needs --remote")
    kind, options = _FORMATS[format]
    fields = None if schema is None else _fields(name, schema)
    if is_store_url(location):
        return Input(SourceDeclaration(name, kind, location, options, fields))
    try:
        file = Downloads().file(location, shown) if is_url else _spool_if_pipe(location, folder / f"{name}.{format}")
    except (SourceError, OSError) as error:
        raise QueryExecutionError(f"input '{name}': {error}") from None
    return Input(SourceDeclaration(name, kind, str(file), options, fields))


def _format_of_folder(name: str, location: str) -> str:
    """The format of a lake's table, or the one that the extensions of a folder's files name. Empty if there is none."""
    try:
        folder = Stores(os.environ).locate(location, Path(), {})
        names = list_names(folder) if isinstance(folder, Remote) or folder.is_dir() else []
    except (SourceError, OSError) as error:
        raise QueryExecutionError(f"input '{name}': {error}") from None
    formats = {format for each in names if (format := format_of(each)) and is_data_file(each, _FORMATS[format][0])}
    return (find_table_format(names) or "").lower() or (formats.pop() if len(formats) == 1 else "")


def _with_options(given: Input, block: str | None) -> Input:
    """The input with the options of a declaration's block, whose braces may be left out."""
    if block is None:
        return given
    source, block = given.source, block if block.lstrip().startswith("{") else f"{{ {block} }}"
    try:
        declared, *more = parse_script(f'source T from {source.kind}("") {block};')
    except ParseError as error:
        raise click.UsageError(
            f"--options {source.name}: {error.message}" + f"; {error.hint}" * bool(error.hint)
        ) from None
    if more or not isinstance(declared, SourceDeclaration):
        raise click.UsageError(f"--options {source.name} takes one block, such as '{{ footer: 1 }}'")
    options = {**dict(source.options), **dict(declared.options)}
    return Input(source.replace(options=tuple(options.items()), schema=source.schema or declared.schema))


def _spool_if_pipe(location: str, copy: Path) -> Path:
    """Returns a path that can be read twice: the file itself, or a copy of a pipe's content."""
    file = Path(location).absolute()
    if location != "-" and not (file.is_fifo() or file.is_char_device()):
        return file
    with sys.stdin.buffer if location == "-" else file.open("rb") as pipe, copy.open("wb") as kept:
        shutil.copyfileobj(pipe, kept)
    return copy


def hide_spool_paths(message: str) -> str:
    """Puts `<pipe>` in a message in place of the path of a pipe's copy."""
    return re.sub(rf"{re.escape(tempfile.gettempdir())}.{_SPOOL_PREFIX}\w+.\w+\.\w+", "<pipe>", message)


def _fields(name: str, schema: str) -> tuple[Field, ...]:
    try:
        heading = parse_type(schema)
    except ParseError as error:
        raise click.UsageError(f"--schema {name}: {error.message}") from None
    if not isinstance(heading, StructType):
        raise click.UsageError(f"--schema {name} takes a heading, such as '{{ id: NUMBER }}'")
    return tuple(Field(*each) for each in heading.fields)
