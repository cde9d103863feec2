"""Type resolution for a column of JSON values: infers the type level by level, and builds its decoder."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlglot import exp

from relix_dialects.duckdb.nanoseconds import has_nanoseconds
from relix_dialects.duckdb.templates import (
    Transform,
    cases,
    cast_to,
    column,
    field,
    field_at,
    let,
    list_transform,
    select,
    struct,
)
from relix_dialects.duckdb.text import display_text
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.type_records import BY_CLASS, TEXT_FORMS
from relix_dialects.types import KINDS, ListOf, MapOf, Mixed, Plain, StructOf, ValueType, kind_of
from relix_federation.core.local_tables import Workspace
from relix_federation.decoding import tagged_json, texts
from relix_federation.decoding.decoders import (
    VALUE,
    Decoder,
    failing_decoder,
    list_decoder,
    map_values,
    struct_decoder,
    temporary_table,
    unnest_values,
)
from relix_federation.decoding.scalars import (
    NumericText,
    invalid_value_error,
    number_decoder,
    text_decoder,
    without_double_tag,
)

MAX_DEPTH = 32
# An array, or an object of varying fields, is read by a lambda, and each one doubles the cost of those inside it.
_MOST_LAMBDAS = 12
# Each field of a StructOf costs a few queries. Past this many in one source, objects become MapOf.
_MOST_STRUCT_FIELDS = 1000
_UNSPLIT = "JSON"
_NUMBERS = NumericText(doubles=True)


@dataclass(frozen=True)
class _Location:
    label: str
    depth: int = 0
    lambdas: int = 0

    def inside(self, lambdas: int, name: str | None = None) -> _Location:
        return _Location(self.label if name is None else f"{self.label}.{name}", self.depth + 1, self.lambdas + lambdas)


@dataclass(frozen=True)
class _Profile:
    """The values at one location, as a query; and for each kind among them, the profile of its numbers."""

    values: Expr
    kinds: dict[str, Any]


@dataclass(frozen=True)
class _Inferred:
    """A decoder for `json_transform` with `structure`. One call splits all the levels that are regular."""

    decoder: Decoder
    structure: object = _UNSPLIT

    def of_text(self) -> Decoder:
        def split(value: Expr) -> Expr:
            return fill("json_transform($v, $structure)", v=value, structure=json.dumps(self.structure))

        if isinstance(self.structure, list):
            return Decoder(self.decoder.type, lambda value: self.decoder.read(split(value)))
        return self.decoder if self.structure == _UNSPLIT else self.decoder.after(split)


class JsonTypeResolver:
    """Builds decoders for tagged JSON. One instance serves all the columns of a source."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._struct_fields_left = _MOST_STRUCT_FIELDS

    def decoder(self, values: Expr, declared: ValueType, label: str) -> Decoder:
        """The decoder for the tagged JSON that the query `values` gives."""
        return self._declared_decoder(values, declared, _Location(label))

    def decoders(self, table: exp.Table, labels: Sequence[str]) -> list[Decoder]:
        """The decoders for all the columns of a table that `fields_query` filled, none of which is declared."""
        profiled = zip(self._profile_fields(table, len(labels)), labels, strict=True)
        return [self._infer(seen, _Location(label), split=False).of_text() for seen, label in profiled]

    def _profile(self, values: Expr) -> _Profile:
        return _Profile(values, self._profile_kinds(fill("SELECT 0 AS k, v FROM $values", values=values))[0])

    def _profile_fields(self, table: exp.Table, count: int) -> list[_Profile]:
        if not count:
            return []
        template = "SELECT unnest(range($count)) AS k, unnest($fields) AS v FROM $table"
        kinds = self._profile_kinds(
            fill(template, count=count, fields=[column(f"f{i}") for i in range(count)], table=table)
        )
        return [_Profile(field_values(table, i), kinds[i]) for i in range(count)]

    def _profile_kinds(self, values: Expr) -> defaultdict[int, dict[str, Any]]:
        """Profiles the values `v` of many locations `k` in one query."""
        query = fill(
            """SELECT k, kind, $survey FROM (
                   SELECT *, $plain AS plain FROM (
                       SELECT k, kind, CASE WHEN kind = 'number' THEN $text END AS number
                       FROM (SELECT k, v, $kind AS kind FROM $values)))
               WHERE kind IS NOT NULL GROUP BY k, kind""",
            survey=_NUMBERS.profile(column("number"), column("plain")),
            plain=fill("CASE WHEN number IS NOT NULL THEN $plain END", plain=_NUMBERS.plain(column("number"))),
            text=tagged_json.number_text(VALUE),
            kind=tagged_json.kind(VALUE),
            values=values,
        )
        kinds: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        for place, kind, numbers in self._workspace.run(query).fetchall():
            kinds[place][kind] = numbers
        return kinds

    def _declared_decoder(self, values: Expr, declared: ValueType, place: _Location) -> Decoder:
        if declared is Plain.ANY or place.lambdas > _MOST_LAMBDAS:
            return self._infer(self._profile(values), place, split=False).of_text()
        if isinstance(declared, ListOf):
            with temporary_table(self._workspace, _elements(_of_kind(values, "array"))) as parts:
                listed = list_decoder(self._declared_decoder(parts, declared.element, place.inside(1)))
            inner = Decoder(listed.type, lambda value: listed.read(tagged_json.array_elements(value)))
        elif isinstance(declared, StructOf):
            inner = self._declared_struct_decoder(
                map_values(_of_kind(values, "struct"), tagged_json.unpack_object), declared, place
            )
        else:
            text = partial(_scalar_text, declared=declared)
            if declared is Plain.NUMBER:
                return number_decoder(self._workspace, map_values(values, text), place.label, doubles=True).after(text)
            return text_decoder(self._workspace, map_values(values, text), declared, place.label).after(text)

        def read(value: Expr) -> Expr:
            return fill(
                "CASE WHEN $kind = $wanted THEN $read WHEN $v <> 'null' THEN $failure END",
                kind=tagged_json.kind(value),
                wanted=kind_of(declared),
                read=inner.read(value),
                v=value,
                failure=invalid_value_error(place.label, tagged_json.json_text(value), declared),
            )

        return Decoder(inner.type, read)

    def _declared_struct_decoder(self, objects: Expr, declared: StructOf, place: _Location) -> Decoder:
        parts = [partial(tagged_json.part_named, name=name) for name, _ in declared.fields]
        with temporary_table(self._workspace, fields_query(objects, parts)) as table:
            decoders = [
                (name, self._declared_decoder(field_values(table, i), wanted, place.inside(2, name)))
                for i, (name, wanted) in enumerate(declared.fields)
            ]
        return struct_decoder(decoders, parts).after(tagged_json.unpack_object)

    def _infer(self, seen: _Profile, place: _Location, *, split: bool) -> _Inferred:
        """Infers a decoder from a profile. `split` says that the value is part of one that `json_transform` takes
        apart.
        """
        if place.depth > MAX_DEPTH or place.lambdas > _MOST_LAMBDAS:
            return _Inferred(
                failing_decoder(
                    f"{place.label} is nested too deeply: the limit is {MAX_DEPTH} levels, "
                    f"or {_MOST_LAMBDAS} of arrays and of objects whose fields vary"
                )
            )
        if not seen.kinds:
            return _Inferred(Decoder(Plain.NULL, lambda value: cast_to(exp.Null(), Plain.NULL)))
        split = split and len(seen.kinds) == 1
        members = {kind: self._infer_member(seen, kind, place, split) for kind in KINDS if kind in seen.kinds}
        if len(members) > 1:
            decoder = _mixed_decoder({kind: member.of_text() for kind, member in members.items()})
        elif (only := next(iter(members.values()))).structure == _UNSPLIT:
            decoder = only.decoder
        else:
            return only
        template = "CASE WHEN CAST($v AS VARCHAR) <> 'null' THEN $read END"
        return _Inferred(Decoder(decoder.type, lambda value: fill(template, v=value, read=decoder.read(value))))

    def _infer_member(self, seen: _Profile, kind: str, place: _Location, split: bool) -> _Inferred:
        match kind:
            case "array":
                with temporary_table(self._workspace, _elements(_of_kind(seen.values, kind))) as parts:
                    element = self._infer(self._profile(parts), place.inside(1), split=True)
                return _Inferred(list_decoder(element.decoder), [element.structure])
            case "struct":
                with temporary_table(
                    self._workspace, map_values(_of_kind(seen.values, kind), tagged_json.unpack_object)
                ) as objects:
                    return self._infer_object(objects, place, split)
            case "number":
                numbers = _NUMBERS.decoder(seen.kinds[kind], place.label)
                return _Inferred(Decoder(numbers.type, lambda value: numbers.read(tagged_json.number_text(value))))
            case "string":
                return _Inferred(Decoder(Plain.STRING, tagged_json.string_text))
            case "boolean":
                return _Inferred(Decoder(Plain.BOOLEAN, lambda value: fill("$v = 'true'", v=value)))
        return _Inferred(
            text_decoder(self._workspace, seen.values, Plain(kind), place.label).after(tagged_json.temporal_text)
        )

    def _infer_object(self, objects: exp.Table, place: _Location, split: bool) -> _Inferred:
        profile_query = fill(
            """SELECT count(*), any_value(names), any_value($twice)
               FROM (SELECT DISTINCT struct_extract(v, 'names') AS names FROM $objects)""",
            twice=repeated_name(column("names")),
            objects=objects,
        )
        [(shapes, names, twice)] = self._workspace.run(profile_query).fetchall()
        if twice is not None:
            return _Inferred(failing_decoder(f"{place.label} has an object that gives the field '{twice}' twice"))
        # DuckDB's own structs cannot have two names that differ in case alone.
        if shapes > 1 or len(names) > min(self._struct_fields_left, len({name.lower() for name in names})):
            return _Inferred(self._map_decoder(objects, place))
        self._struct_fields_left -= len(names)
        positions = range(1, len(names) + 1)
        with temporary_table(
            self._workspace, fields_query(objects, [partial(tagged_json.part_at, position=i) for i in positions])
        ) as table:
            found = {
                name: self._infer(seen, place.inside(0 if split else 1, name), split=True)
                for name, seen in zip(names, self._profile_fields(table, len(names)), strict=True)
            }
        fields = [(name, part.decoder) for name, part in found.items()]
        structure = {tagged_json.key(name): part.structure for name, part in found.items()}
        return _Inferred(
            struct_decoder(fields, [partial(field_at, position=i) for i in positions]), structure or _UNSPLIT
        )

    def _map_decoder(self, objects: exp.Table, place: _Location) -> Decoder:
        every_part = unnest_values(map_values(objects, partial(field, name="parts")))
        part = self._infer(self._profile(every_part), place.inside(1), split=False).of_text()

        def entry(pair: Expr) -> Expr:
            return struct(key=tagged_json.name_of(field_at(pair, 1)), value=part.read(field_at(pair, 2)))

        return Decoder(MapOf(part.type), lambda value: list_transform(tagged_json.entries(value), entry))


def _elements(arrays: Expr) -> Expr:
    return unnest_values(map_values(arrays, tagged_json.array_elements))


def fields_query(objects: Expr, parts: Sequence[Transform]) -> exp.Select:
    return select({f"f{i}": part(VALUE) for i, part in enumerate(parts)}, objects)


def field_values(fields: exp.Table, index: int) -> Expr:
    return select({"v": column(f"f{index}")}, fields)


def _of_kind(values: Expr, kind: str) -> Expr:
    return fill("SELECT v FROM $values WHERE $kind = $wanted", values=values, kind=tagged_json.kind(VALUE), wanted=kind)


def repeated_name(names: Expr) -> Expr:
    template = """CASE WHEN list_unique($names) < length($names) THEN
        list_extract(list_filter($names, lambda name, i: list_position($names, name) < i), 1) END"""
    return fill(template, names=names)


def _mixed_decoder(members: dict[str, Decoder]) -> Decoder:
    def read(value: Expr) -> Expr:
        template = "CASE WHEN $found = $kind THEN $read END"
        found = tagged_json.kind(value)
        parts = {kind: fill(template, found=found, kind=kind, read=each.read(value)) for kind, each in members.items()}
        return struct(**parts)

    return Decoder(Mixed(tuple(member.type for member in members.values())), read)


def _scalar_text(value: Expr, declared: ValueType) -> Expr:
    """The text through which a value of any kind becomes the declared scalar."""
    by_kind = {"string": tagged_json.string_text(value), "number": tagged_json.number_text(value)}
    by_kind |= {kind_of(type_): tagged_json.temporal_text(value) for type_ in BY_CLASS.values() if type_ in TEXT_FORMS}
    # With the prefix, hexadecimal digits do not pass for a number.
    by_kind["binary"] = fill("$prefix || $text", prefix="\\x", text=by_kind["binary"])
    if declared is Plain.NUMBER:
        # The blank keeps a string that ends in `d` from passing for a double.
        by_kind["string"] = fill("$text || ' '", text=by_kind["string"])
    elif declared is Plain.FLOAT:
        by_kind["number"] = without_double_tag(by_kind["number"])
    elif declared in (Plain.STRING, Plain.BOOLEAN):
        number = without_double_tag(by_kind["number"])
        shown = texts.number_display(texts.plain_number(number))
        by_kind["number"] = fill("COALESCE($shown, $number)", shown=shown, number=number)
    if declared is Plain.STRING:
        for type_ in (Plain.TIME, Plain.TIMESTAMP, Plain.DURATION):
            text = by_kind[type_.value]
            # With nanoseconds it has all nine places already.
            shown = display_text(texts.parse_text(text, type_), type_)
            by_kind[type_.value] = cases([(has_nanoseconds(text), text), (fill("TRUE"), shown)])
    elif declared in (Plain.DATE, Plain.TIME):
        # A document store has timestamps only, and keeps dates and times in them.
        part = "left($text, 10)" if declared is Plain.DATE else "rtrim(substr($text, 12), 'Z')"
        by_kind["timestamp"] = fill(part, text=by_kind["timestamp"])

    def choose(found: Expr) -> Expr:
        branches = [(fill("$found = $kind", found=found, kind=kind), text) for kind, text in by_kind.items()]
        return cases([*branches, (fill("$found IS NOT NULL", found=found), tagged_json.json_text(value))])

    return let(tagged_json.kind(value), choose)
