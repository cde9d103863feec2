"""The nodes of statements. Each function is named for a grammar rule, and gets its span and its parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from relix.algebra import statements as st
from relix.algebra.http_tables import HttpColumn
from relix.algebra.relations import Name, Rel
from relix.algebra.scalars import Scalar
from relix.algebra.statements import Field, Reference, RelationshipEnd, Statement
from relix.algebra.symbols import SettingCall, SettingMap
from relix.algebra.types import SIZED_NUMBERS, ArrayType, ScalarType, StructType, Type, read_sized_number, without_sizes
from relix.errors import ParseError, Span, did_you_mean
from relix.syntax.inline_tables import read_table, with_header_types
from relix.syntax.lexer.tokens import Token
from relix.syntax.parser.actions.http_fields import HTTP_FIELDS, SettingBlock, read_texts_block
from relix.syntax.parser.actions.relations import expect_keyword
from relix.syntax.parser.actions.scalars import TypeName, integer
from relix.syntax.source_kinds import BINDING, JDBC, RAW_SQL, SOURCE_KINDS, SettingType, SourceKind

Fields = tuple[Field, ...]
Parameters = tuple[Field | st.RelationField, ...]
Setting = tuple[Token, Any]

# Types, unlike trees, are compared and printed by recursion.
_MAX_TYPE_DEPTH = 64
_ALSO_CONNECTION_NAMES = ("delta", "iceberg", "excel")


def statement(span: Span, private: bool | None, body: Statement) -> Statement:
    return body.replace(private=True) if private and isinstance(body, st.Declaration) else body


def namespace(span: Span, name: str) -> Statement:
    return st.Namespace(name, span=span)


def env(span: Span, path: str | None, profile: str | None) -> Statement:
    return st.Env(path, profile, span=span)


def view(span: Span, name: str, body: Rel) -> Statement:
    return st.ViewDeclaration(name, body, span=span)


def view_without_braces(span: Span, name: str, body: Rel) -> Statement:
    return st.ViewDeclaration(name, body, has_braces=False, span=span)


def inline_table(
    span: Span, name: str, text: Token, schema: Fields | None, references: tuple[Reference, ...] | None
) -> Statement:
    form, cells, rows = read_table(text)
    header, schema = with_header_types(cells, _reject_input_columns(schema), text)
    return st.TableDeclaration(name, form, header, rows, schema, references or (), span=span)


def query(span: Span, body: Rel) -> Statement:
    return st.Query(body, span=span)


def named_query(span: Span, word: Token) -> Statement:
    return st.Query(Name((word.value,), span=word.span), word.value, span=span)


def scalar_function(span: Span, name: str, parameters: Parameters, returns: Type, body: Scalar) -> Statement:
    for each in parameters:
        if isinstance(each, st.RelationField):
            message = f"{name} gives a value, so its parameter '{each.name}' cannot be a relation"
            raise ParseError(message, each.span, "only a def that gives a RELATION takes one")
    return st.FunctionDeclaration(name, parameters, returns, body, span=span)


def table_function(span: Span, name: str, parameters: Parameters, body: Rel) -> Statement:
    return st.FunctionDeclaration(name, parameters, None, body, span=span)


def relation_parameter(span: Span, name: str, *columns: Field) -> st.RelationField:
    return st.RelationField(name, columns, span=span)


def parameter_column(span: Span, name: str, type_: Type | None) -> Field:
    if type_ and without_sizes(type_) != type_:
        raise ParseError(f"the parameter's column '{name}' takes no size", span, "write NUMBER")
    return Field(name, type_ or ScalarType.ANY, span=span)


def import_all(span: Span, path: str) -> Statement:
    return st.Import(path, span=span)


def import_one(span: Span, kind: Token | None, name: str, path: str) -> Statement:
    return st.Import(path, (name,), kind.value.lower() if kind else None, span=span)


def import_some(span: Span, *parts: str) -> Statement:
    return st.Import(parts[-1], parts[:-1], span=span)


def phrase(span: Span, text: Token) -> str:
    if not text.value.strip():
        raise text.error("a relationship's name cannot be blank")
    return text.value


def relate(
    span: Span, symmetric: bool | None, name: str, reverse: str | None, source: RelationshipEnd, target: RelationshipEnd
) -> Statement:
    return st.Relate(name, source, target, reverse, bool(symmetric), span=span)


def columns_of(span: Span, path: tuple[str, ...], columns: tuple[str, ...] | None) -> RelationshipEnd:
    if columns:
        return RelationshipEnd(path, columns, span=span)
    if len(path) == 1:
        raise ParseError(
            f"expected a relation and its column, but found only '{path[0]}'", span, "write R.c or R(a, b)"
        )
    return RelationshipEnd(path[:-1], path[-1:], span=span)


def bounded_end(span: Span, end: RelationshipEnd, fewest: int, most: int | None) -> RelationshipEnd:
    return end.replace(fewest=fewest, most=most, span=span)


def reference(span: Span, columns: tuple[str, ...], target: RelationshipEnd) -> Reference:
    return Reference(columns, target.replace(most=1), span=span)


def field(span: Span, name: str, type_: Type) -> Field:
    return Field(name, type_, span=span)


def declared_column(
    span: Span,
    name: str,
    direction: Token | None,
    type_: Type,
    at: str | None,
    destination: tuple[Token, str] | None,
    flag: str | bool | None,
) -> Field:
    """`flag` is the default, or True for `[required]`."""
    is_input = direction is not None and direction.keyword != "OUT"
    sent_as = (destination[0].value.lower(), destination[1]) if destination else None
    http = HttpColumn(name, is_input, at, sent_as, flag is True, flag if isinstance(flag, str) else None)
    return Field(name, type_, None if http == HttpColumn(name) else http, span=span)


def _reject_input_columns(fields: Fields | None) -> Fields | None:
    for each in fields or ():
        if each.http and each.http.is_input:
            raise ParseError("only an http source has input columns", each.span)
    return fields


def scalar_type(span: Span, word: Token, *others: str) -> Type:
    """`others` are further words that could have stood here, for the error."""
    return ScalarType[expect_keyword(word, [*ScalarType.__members__, *others], "a type")]


def column_type(span: Span, written: TypeName) -> Type:
    return read_sized_number(written.text, span) or scalar_type(span, written.word, *SIZED_NUMBERS)


def array_type(span: Span, element: Type) -> Type:
    return _check_type_depth(ArrayType(element), span)


def struct_type(span: Span, *fields: Field) -> Type:
    if not fields:
        raise ParseError("a struct needs at least one field", span)
    return _check_type_depth(StructType(tuple((each.name, each.type) for each in fields)), span)


def _check_type_depth(type_: Type, span: Span) -> Type:
    level = [type_]
    for _ in range(_MAX_TYPE_DEPTH + 1):
        elements = [each.element for each in level if isinstance(each, ArrayType)]
        level = elements + [part for each in level if isinstance(each, StructType) for _, part in each.fields]
        if not level:
            return type_
    raise ParseError(f"this type is nested more than {_MAX_TYPE_DEPTH} levels deep", span, "declare its inner part ANY")


def setting(span: Span, key: Token, value: Any) -> Setting:
    return key, value


def origin(span: Span, word: Token) -> Token:
    return word


def setting_form(span: Span, word: Token, *parts: str | SettingCall | SettingMap) -> SettingCall:
    return SettingCall(word.value.lower(), parts)


def form_option(span: Span, key: Token, value: Token) -> SettingMap:
    return SettingMap(((key.value, SettingCall(value.value.lower()), None),))


def setting_block(span: Span, *entries: tuple[Token, Token | SettingCall, int | None]) -> SettingBlock:
    return SettingBlock(entries)


def source(span: Span, name: str, word: Token, path: str | None, settings: Sequence[Setting] | None) -> Statement:
    kind = word.value.lower() if word.value.lower() in SOURCE_KINDS else "binding"
    if kind in _ALSO_CONNECTION_NAMES and path is None and settings:
        kind = "binding"  # of a connection by that name
    takes = SOURCE_KINDS.get(kind, RAW_SQL if any(key.value == "query" for key, _ in settings or ()) else BINDING)
    owner = f"a source from {word.value}"
    if path is not None and not takes.has_path:
        files = [each for each in SOURCE_KINDS if SOURCE_KINDS[each].has_path]
        hint = did_you_mean(word.value, files) or "the kinds of file are " + ", ".join(files)
        raise word.error(f"'{word.value}' is not a kind of file", hint)
    if path is None and takes.has_path:
        raise word.error(f"{owner} needs a path", f'write {kind}("…")')
    if settings is None and takes.needs_block:
        raise word.error(f"{owner} needs a block in braces", "it may be empty: { }" if takes.has_path else None)
    values = _read_settings(settings or (), takes, owner, word.span)
    schema, references = values.pop("schema", None), values.pop("references", ())
    if schema is not None and "columns" in values:
        raise word.error("a source takes 'columns' or 'schema', not both")
    schema = schema if kind == "http" else _reject_input_columns(schema)
    connection = word.value if kind == "binding" else None
    return st.SourceDeclaration(name, kind, path, tuple(values.items()), schema, references, connection, span=span)


def connection(span: Span, name: str, kind: str, *settings: Setting) -> Statement:
    kind = "jdbc" if kind.lower() == "database" else kind.lower()
    texts = [(key, Token("string", v.value, v.start, v.end, v.source)) for key, v in settings]
    values = _read_settings(
        texts, JDBC if kind == "jdbc" else SourceKind({}, any_text=True), f"a {kind} connection", span
    )
    return st.ConnectionDeclaration(name, kind, tuple(values.items()), span=span)


def _read_settings(settings: Sequence[Setting], takes: SourceKind, owner: str, span: Span) -> dict[str, Any]:
    """A block's values, in the order of the origin's fields. Of a field given twice, the last counts."""
    values: dict[str, Any] = dict(takes.defaults)
    for key, given in settings:
        wanted = takes.fields.get(key.value, SettingType.TEXT if takes.any_text else None)
        if wanted is None:
            hint = did_you_mean(key.value, takes.fields) or "its fields are " + ", ".join(takes.fields)
            raise key.error(f"{owner} has no field '{key.value}'", hint)
        values[key.value] = _convert_setting(key, given, wanted)
    for name in takes.required:
        if name not in values:
            raise ParseError(f"{owner} needs the field '{name}'", span)
    return {name: values[name] for name in (*takes.fields, *values) if name in values}


def _convert_setting(key: Token, given: Any, wanted: SettingType) -> object:
    match wanted, given:
        case SettingType.HEADING | SettingType.REFERENCES, _:
            return given
        case SettingType.HTTP, _:
            read, takes = HTTP_FIELDS[key.value]
            if (value := read(given)) is None:
                raise key.error(f"'{key.value}' takes {takes}")
            return value
        case SettingType.STORAGE, _ if block := read_texts_block(given):
            return block
        case SettingType.TEXT | SettingType.TEXT_OR_COUNT, Token(kind="string"):
            return given.value
        case SettingType.FLAG, Token(keyword="TRUE" | "FALSE"):
            return given.keyword == "TRUE"
        case SettingType.COUNT | SettingType.TEXT_OR_COUNT, Token(kind="number"):
            return integer(given.span, given)
        case SettingType.TEXTS, Token(kind="string"):
            return (given.value,)
        case SettingType.TEXTS, tuple() if all(each.kind == "string" for each in given):
            return tuple(each.value for each in given)
        case SettingType.NAMES, tuple() if given and all(each.kind != "number" for each in given):
            return tuple(each.value for each in given)
    hint = "put it in double quotes" if wanted is SettingType.TEXT and isinstance(given, Token) else None
    raise (given if isinstance(given, Token) else key).error(f"'{key.value}' takes {wanted.value}", hint)
