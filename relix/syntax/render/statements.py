"""The text of statements."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from relix.algebra import statements as st
from relix.algebra.http_tables import HttpColumn
from relix.algebra.scalars import Scalar
from relix.algebra.symbols import Setting, SettingCall, SettingMap
from relix.algebra.types import ArrayType, StructType, Type
from relix.errors import RelixError
from relix.syntax.inline_tables import write_table
from relix.syntax.render.scalars import Piece, alias_text, as_value
from relix.syntax.source_kinds import SOURCE_KINDS


def statement_pieces(statement: st.Statement) -> Piece:
    if isinstance(statement, st.GivenTable):
        return f"-- {statement.name} is a table that the program gives"
    if isinstance(statement, st.Declaration):
        return ["private " * statement.private, _declaration(statement), ";"]
    match statement:
        case st.Namespace(name):
            return f"namespace {name};"
        case st.Env(path, profile):
            parts = (
                f" {word} {_string(text)}" for word, text in (("from", path), ("using", profile)) if text is not None
            )
            return f"env{''.join(parts)};"
        case st.Import(path, names, kind):
            wanted = f"{kind} {names[0]}" if kind else names[0] if len(names) == 1 else _block(names)
            return f"import {wanted} from {_string(path)};" if names else f"import {_string(path)};"
        case st.Relate(name, source, target, reverse, symmetric):
            called = _string(name) + ("" if reverse is None else f" / {_string(reverse)}")
            ends = " -> ".join(_columns(end) + bounds_text(end) for end in (source, target))
            return f"relate {'symmetric ' * symmetric}{called} {ends};"
    assert isinstance(statement, st.Query), statement
    return f"query {statement.label};" if statement.label else ["query { ", statement.body, " };"]


def _declaration(declaration: st.Declaration) -> Piece:
    name = declaration.name
    match declaration:
        case st.ViewDeclaration(body=body):
            return [f"{name} := {{ ", body, " }"]
        case st.FunctionDeclaration(parameters=parameters, returns=returns, body=body):
            listed = ", ".join(map(_parameter, parameters))
            inside = as_value(body) if isinstance(body, Scalar) else body
            return [f"def {name}({listed}) : {returns or 'RELATION'} := {{ ", inside, " }"]
        case st.TableDeclaration(form=form, header=header, rows=rows):
            clauses = "".join(f" {word} {text}" for word, text in _schema_clauses(declaration))
            return f"{name} := {write_table(form, header, rows)}{clauses}"
        case st.ConnectionDeclaration(kind=kind, options=options):
            return f"connection {name} from {kind} {_block(f'{key}: {_value(value)}' for key, value in options)}"
    assert isinstance(declaration, st.SourceDeclaration), declaration
    origin = declaration.connection or declaration.kind
    path = "" if declaration.path is None else f"({_string(declaration.path)})"
    fields = [(key, _value(value)) for key, value in declaration.options] + _schema_clauses(declaration)
    bare = not fields and declaration.kind in SOURCE_KINDS and not SOURCE_KINDS[declaration.kind].needs_block
    return f"source {name} from {origin}{path}" + ("" if bare else " " + _block(f"{k}: {v}" for k, v in fields))


def _parameter(parameter: st.Field | st.RelationField) -> str:
    if isinstance(parameter, st.Field):
        return f"{parameter.name}: {parameter.type}"
    return f"{parameter.name}: RELATION({', '.join(map(_column, parameter.columns))})"


def _schema_clauses(table: st.TableDeclaration | st.SourceDeclaration) -> list[tuple[str, str]]:
    clauses = []
    if table.schema is not None:
        clauses.append(("schema", _block(map(_column, table.schema))))
    if table.references:
        entries = (f"{_own_columns(each.columns)} -> {_columns(each.target)}" for each in table.references)
        clauses.append(("references", _block(entries)))
    return clauses


def _column(field: st.Field) -> str:
    http = field.http or HttpColumn(field.name)
    words = [f"{alias_text(field.name)}:", "in" * http.is_input, render_type(field.type)]
    if http.at is not None:
        words.append(f"at {_string(http.at)}")
    if http.sent_as:
        words.append(f"as {http.sent_as[0]}({_string(http.sent_as[1])})")
    words.append("[required]" * http.required if http.default is None else f"[default: {_string(http.default)}]")
    return " ".join(filter(None, words))


def render_type(type_: Type, case: Callable[[str], str] = str.lower) -> str:
    if isinstance(type_, StructType):
        return _block([f"{alias_text(name)}: {render_type(each, case)}" for name, each in type_.fields])
    return f"[{render_type(type_.element, case)}]" if isinstance(type_, ArrayType) else case(str(type_))


def _own_columns(names: Sequence[str]) -> str:
    return alias_text(names[0]) if len(names) == 1 else f"({', '.join(map(alias_text, names))})"


def _columns(end: st.RelationshipEnd) -> str:
    return ".".join(map(alias_text, end.relation)) + "." * (len(end.columns) == 1) + _own_columns(end.columns)


def bounds_text(end: st.RelationshipEnd) -> str:
    return f" [{end.fewest}..{'*' if end.most is None else end.most}]" if end.fewest or end.most is not None else ""


def _block(entries: Iterable[str]) -> str:
    inside = ", ".join(entries)
    return f"{{ {inside} }}" if inside else "{ }"


def _entries(block: SettingMap) -> list[str]:
    return [
        f"{key if isinstance(value, SettingCall) and key.isidentifier() else _string(key)}: {_value(value)}"
        + ("" if default is None else f" [default: {default}]")
        for key, value, default in block.entries
    ]


def _value(value: Setting) -> str:
    if isinstance(value, SettingMap):
        return _block(_entries(value))
    if isinstance(value, SettingCall):
        parts = (", ".join(_entries(part)) if isinstance(part, SettingMap) else _value(part) for part in value.parts)
        return f"{value.word}({', '.join(parts)})" if value.parts or value.word == "csv" else value.word
    if isinstance(value, tuple):
        return f"[{', '.join(map(_string, value))}]"
    return _string(value) if isinstance(value, str) else str(value).lower()


def _string(text: str) -> str:
    if text.endswith("\\"):
        raise RelixError("a statement's string cannot end in a backslash; give the value through a ${NAME}")
    return '"' + text.replace('"', '\\"') + '"'
