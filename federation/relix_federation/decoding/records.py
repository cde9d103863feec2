"""JSON objects as the rows of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from relix_dialects.duckdb.templates import Transform, column, fail, field, select
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_federation.core.errors import SourceError
from relix_federation.core.local_tables import POSITION, Declared, LocalTable, Workspace
from relix_federation.decoding import tagged_json
from relix_federation.decoding.decoders import map_values, temporary_table
from relix_federation.decoding.json_values import JsonTypeResolver, field_values, fields_query

MAX_FIELDS = 2000

_SPELLINGS = """
    SELECT name, lower(name), sum(records), max(alike) > 1, max(same) > 1
    FROM (SELECT *, count(*) OVER (PARTITION BY earliest, lower(name)) AS alike,
                    count(*) OVER (PARTITION BY earliest, name) AS same
          FROM (SELECT unnest(names) AS name, unnest(range(length(names))) AS place, earliest, records
                FROM (SELECT struct_extract(v, 'names') AS names, min(rowid) AS earliest, count(*) AS records
                      FROM $objects GROUP BY 1)))
    GROUP BY name ORDER BY min([earliest, place]) LIMIT $most"""


@dataclass
class _Field:
    spellings: list[str]
    records: int


def records_table(
    workspace: Workspace, records: Expr, columns: Declared | None, place: str = "", carried: Sequence[str] = ()
) -> LocalTable:
    """The table of the tagged JSON that the query `records` gives: its `columns`, or else every field met.

    `place` starts an error's message. The `carried` columns of `records` come along as they are.
    """
    unpacked = select({"v": _unpack_record(column("v"), place)}, records).select(*map(column, carried), copy=False)
    with temporary_table(workspace, unpacked) as objects:
        fields = _find_fields(workspace, objects, place, columns)
        if columns is None:
            names = tuple(each.spellings[0] for each in fields)
            parts = [partial(_part, spellings=each.spellings) for each in fields]
        else:
            fields, names = [], tuple(name for name, _ in columns)
            parts = [partial(tagged_json.part_named, name=name) for name in names]
        table, count = workspace.store(fields_query(objects, parts).select(*map(column, carried), copy=False))

    sparse = frozenset(i for i, each in enumerate(fields) if each.records < count)
    decoded = _decode_table(workspace, table, names, columns, place, sparse, carried)
    return replace(decoded, merges_spellings=any(each.spellings[1:] for each in fields))


def parts_table(
    workspace: Workspace, records: Expr, columns: Declared, parts: Sequence[Transform], place: str
) -> LocalTable:
    """Like `records_table`, for computed columns: each of `parts` takes one from an unpacked record."""
    with temporary_table(workspace, map_values(records, lambda value: _unpack_record(value, place))) as objects:
        table, _ = workspace.store(fields_query(objects, parts))
    return _decode_table(workspace, table, tuple(name for name, _ in columns), columns, place, frozenset())


def _decode_table(
    workspace: Workspace,
    table: exp.Table,
    names: tuple[str, ...],
    columns: Declared | None,
    place: str,
    sparse: frozenset[int],
    carried: Sequence[str] = (),
) -> LocalTable:
    typing, labels = JsonTypeResolver(workspace), [f"{place}the field {name}" for name in names]
    if columns is None:
        decoders = typing.decoders(table, labels)
    else:
        decoders = [typing.decoder(field_values(table, i), type_, labels[i]) for i, (_, type_) in enumerate(columns)]
    results = {f"c{i}": decoder.read(column(f"f{i}")) for i, decoder in enumerate(decoders)}
    results |= {f"p{i}": fill("$part IS NOT NULL", part=column(f"f{i}")) for i in sorted(sparse)}
    query = select({**results, POSITION: column("rowid")}, table).select(*map(column, carried), copy=False)
    types = tuple(decoder.type for decoder in decoders)
    return LocalTable(query, names, types, positioned=True, sparse=sparse)


def _unpack_record(value: Expr, place: str) -> Expr:
    failure = fail(
        place, "a record must be an object, but one is ", fill("left($text, 80)", text=tagged_json.json_text(value))
    )
    template = "CASE WHEN starts_with($v, '{') THEN $opened ELSE $failure END"
    return fill(template, v=value, opened=tagged_json.unpack_object(value), failure=failure)


def _find_fields(workspace: Workspace, objects: exp.Table, place: str, columns: Declared | None) -> list[_Field]:
    """The fields in the order first met. Spellings that differ in case are one field unless a record has two."""
    found = workspace.run(fill(_SPELLINGS, objects=objects, most=MAX_FIELDS + 1)).fetchall()
    if columns is None and len(found) > MAX_FIELDS:
        raise SourceError(f"{place}the records have more than {MAX_FIELDS} field names; declare a schema to read some")
    wanted = None if columns is None else {name.lower() for name, _ in columns}
    apart = {folded for _, folded, _, alike, _ in found if alike}
    fields: dict[str, _Field] = {}
    for name, folded, records, _, twice in found:
        if twice and (wanted is None or name.lower() in wanted):
            raise SourceError(f"{place}a record gives the field '{name}' twice")
        entry = fields.setdefault(name if folded in apart else folded, _Field([], 0))
        entry.spellings.append(name)
        entry.records += records
    return list(fields.values())


def _part(record: Expr, spellings: list[str]) -> Expr:
    positions = [fill("list_position($names, $name)", names=field(record, "names"), name=name) for name in spellings]
    return tagged_json.part_at(record, exp.Coalesce(this=positions[0], expressions=positions[1:]))
