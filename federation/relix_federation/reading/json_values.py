"""Finding the type of a column of JSON values, one query for each place in them, and reading them as that type."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from sqlglot import exp

from relix_dialects.portable import Expr
from relix_dialects.types import KINDS, ListOf, MapOf, Mixed, Plain, StructOf, ValueType, kind_of
from relix_federation.local import Workspace
from relix_federation.reading import marks, texts
from relix_federation.reading.scalars import (
    VALUE,
    Reading,
    elements,
    mapped,
    misfit,
    number_reading,
    refusal,
    text_reading,
    without_double_mark,
)
from relix_federation.reading.templates import Step, cases, column, each, held_as, let, select, sql, struct

MAX_DEPTH = 32
# Each field of a StructOf costs a few queries. Past this many in one source, objects are held as MapOf.
_MOST_STRUCT_FIELDS = 1000


@contextmanager
def kept(workspace: Workspace, query: Expr) -> Iterator[exp.Table]:
    """A query's rows in a table that lasts as long as the block."""
    table, _ = workspace.store(query)
    yield table
    workspace.run(sql("DROP TABLE $table", table=table))


def struct_reading(fields: Sequence[tuple[str, Reading]], parts: Sequence[Step]) -> Reading:
    """A struct with a field for each of a value's `parts`."""

    def read(value: Expr) -> Expr:
        packed = {f"f{i}": reading.after(parts[i]).read(value) for i, (_, reading) in enumerate(fields)}
        built = struct(**(packed or {"empty": held_as(exp.Null(), Plain.NULL)}))
        return sql("CASE WHEN $v IS NOT NULL THEN $built END", v=value, built=built)

    return Reading(StructOf(tuple((name, reading.type) for name, reading in fields)), read)


def list_reading(element: Reading) -> Reading:
    return Reading(ListOf(element.type), lambda value: each(value, element.read))


class JsonTyping:
    """Reads marked text. One of these serves all the columns of a source."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._struct_fields_left = _MOST_STRUCT_FIELDS

    def reading(self, values: Expr, declared: ValueType, label: str, depth: int = 0) -> Reading:
        """How to read the marked text that the query `values` gives."""
        if depth > MAX_DEPTH:
            return refusal(f"{label} is nested more than {MAX_DEPTH} levels deep")
        if declared is Plain.ANY:
            return self._found(values, label, depth)
        if isinstance(declared, ListOf):
            inner = self._array(_of_kind(values, "array"), declared.element, label, depth)
        elif isinstance(declared, StructOf):
            inner = self._declared_struct(_of_kind(values, "struct"), declared, label, depth)
        else:
            return self._declared_scalar(values, declared, label)

        def read(value: Expr) -> Expr:
            return sql(
                "CASE WHEN $kind = $wanted THEN $read WHEN $v <> 'null' THEN $failure END",
                kind=marks.kind(value),
                wanted=kind_of(declared),
                read=inner.read(value),
                v=value,
                failure=misfit(label, marks.json_text(value), declared),
            )

        return Reading(inner.type, read)

    def _found(self, values: Expr, label: str, depth: int) -> Reading:
        survey = sql("SELECT DISTINCT $kind FROM $values", kind=marks.kind(VALUE), values=values)
        met = {kind for (kind,) in self._workspace.run(survey).fetchall()}
        members = {kind: self._member(_of_kind(values, kind), kind, label, depth) for kind in KINDS if kind in met}
        if not members:
            return Reading(Plain.NULL, lambda value: held_as(exp.Null(), Plain.NULL))
        reading = next(iter(members.values())) if len(members) == 1 else _mixed(members)
        template = "CASE WHEN $v <> 'null' THEN $read END"
        return Reading(reading.type, lambda value: sql(template, v=value, read=reading.read(value)))

    def _member(self, values: Expr, kind: str, label: str, depth: int) -> Reading:
        match kind:
            case "number":
                numbers = number_reading(self._workspace, mapped(values, marks.number_text), label, doubles=True)
                return Reading(numbers.type, lambda value: numbers.read(marks.number_text(value)))
            case "string":
                return Reading(Plain.STRING, marks.string_text)
            case "boolean":
                return Reading(Plain.BOOLEAN, lambda value: sql("$v = 'true'", v=value))
            case "array":
                return self._array(values, Plain.ANY, label, depth)
            case "struct":
                with kept(self._workspace, mapped(values, marks.opened)) as objects:
                    return self._object(objects, label, depth).after(marks.opened)
        return text_reading(self._workspace, values, Plain(kind), label).after(marks.temporal_text)

    def _array(self, arrays: Expr, declared: ValueType, label: str, depth: int) -> Reading:
        with kept(self._workspace, elements(mapped(arrays, marks.array_elements))) as parts:
            reading = list_reading(self.reading(parts, declared, label, depth + 1))
        return Reading(reading.type, lambda value: reading.read(marks.array_elements(value)))

    def _object(self, objects: exp.Table, label: str, depth: int) -> Reading:
        survey = sql(
            """SELECT count(*), any_value(names), any_value($twice)
               FROM (SELECT DISTINCT struct_extract(v, 'names') AS names FROM $objects)""",
            twice=_repeated_name(column("names")),
            objects=objects,
        )
        [(shapes, names, twice)] = self._workspace.run(survey).fetchall()
        if twice is not None:
            return refusal(f"{label} has an object that gives the field '{twice}' twice")
        if shapes == 1 and len(names) <= self._struct_fields_left:
            self._struct_fields_left -= len(names)
            parts = [partial(marks.part_at, position=i + 1) for i in range(len(names))]
            return self._struct(objects, [(name, Plain.ANY) for name in names], parts, label, depth)
        every_part = elements(mapped(objects, lambda opened: texts.field(opened, "parts")))
        part = self.reading(every_part, Plain.ANY, label, depth + 1)

        def entry(pair: Expr) -> Expr:
            key, value = (sql("struct_extract_at($pair, $i)", pair=pair, i=i) for i in (1, 2))
            return struct(key=key, value=part.read(value))

        pairs = "list_zip(struct_extract($o, 'names'), struct_extract($o, 'parts'))"
        return Reading(MapOf(part.type), lambda opened: each(sql(pairs, o=opened), entry))

    def _declared_struct(self, objects: Expr, declared: StructOf, label: str, depth: int) -> Reading:
        parts = [partial(marks.part_named, name=name) for name, _ in declared.fields]
        return self._struct(mapped(objects, marks.opened), declared.fields, parts, label, depth).after(marks.opened)

    def _struct(
        self, objects: Expr, fields: Sequence[tuple[str, ValueType]], parts: Sequence[Step], label: str, depth: int
    ) -> Reading:
        with kept(self._workspace, select({f"f{i}": part(VALUE) for i, part in enumerate(parts)}, objects)) as table:
            readings = [
                (name, self.reading(select({"v": column(f"f{i}")}, table), declared, f"{label}.{name}", depth + 1))
                for i, (name, declared) in enumerate(fields)
            ]
        return struct_reading(readings, parts)

    def _declared_scalar(self, values: Expr, declared: ValueType, label: str) -> Reading:
        text = partial(_scalar_text, declared=declared)
        if declared is Plain.NUMBER:
            return number_reading(self._workspace, mapped(values, text), label, doubles=True).after(text)
        return text_reading(self._workspace, mapped(values, text), declared, label).after(text)


def _of_kind(values: Expr, kind: str) -> Expr:
    return sql("SELECT v FROM $values WHERE $kind = $wanted", values=values, kind=marks.kind(VALUE), wanted=kind)


def _repeated_name(names: Expr) -> Expr:
    template = """CASE WHEN list_unique($names) < length($names) THEN
        list_extract(list_filter($names, lambda name, i: list_position($names, name) < i), 1) END"""
    return sql(template, names=names)


def _mixed(members: dict[str, Reading]) -> Reading:
    def read(value: Expr, found: Expr) -> Expr:
        template = "CASE WHEN $found = $kind THEN $read END"
        return struct(
            **{kind: sql(template, found=found, kind=kind, read=m.read(value)) for kind, m in members.items()}
        )

    type_ = Mixed(tuple(member.type for member in members.values()))
    return Reading(type_, lambda value: let(marks.kind(value), partial(read, value)))


def _scalar_text(value: Expr, declared: ValueType) -> Expr:
    """The text through which a value of any kind becomes the declared scalar."""
    by_kind = {"string": marks.string_text(value), "number": marks.number_text(value)}
    by_kind |= {kind: marks.temporal_text(value) for kind in ("date", "time", "timestamp", "duration")}
    if declared is Plain.NUMBER:
        # The blank keeps a string that ends in `d` from passing for a double.
        by_kind["string"] = sql("$text || ' '", text=by_kind["string"])
    elif declared in (Plain.STRING, Plain.BOOLEAN):
        number = without_double_mark(by_kind["number"])
        shown = texts.number_display(texts.plain_number(number))
        by_kind["number"] = sql("COALESCE($shown, $number)", shown=shown, number=number)
    if declared is Plain.STRING:
        for type_ in (Plain.TIME, Plain.TIMESTAMP, Plain.DURATION):
            by_kind[type_.value] = texts.display_text(texts.value_of(by_kind[type_.value], type_), type_)
    elif declared in (Plain.DATE, Plain.TIME):
        # A document store has timestamps only, and keeps dates and times in them.
        part = "left($text, 10)" if declared is Plain.DATE else "rtrim(substr($text, 12), 'Z')"
        by_kind["timestamp"] = sql(part, text=by_kind["timestamp"])

    def choose(found: Expr) -> Expr:
        branches = [(sql("$found = $kind", found=found, kind=kind), text) for kind, text in by_kind.items()]
        return cases([*branches, (sql("$found IS NOT NULL", found=found), marks.json_text(value))])

    return let(marks.kind(value), choose)
