"""Gathers a script's statements together with those of the files that it imports."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from relix.algebra.statements import (
    ConnectionDeclaration,
    Declaration,
    FunctionDeclaration,
    Import,
    Namespace,
    SourceDeclaration,
    Statement,
)
from relix.analysis.declarations.namespaces import DEFAULT_NAMESPACE, Scope
from relix.errors import AnalysisError, ScriptError, did_you_mean
from relix.syntax.lexer.tokens import MAX_SCRIPT_LENGTH
from relix.syntax.parser.parse import InvalidStatement, read_statements

# A file's exports: its public declarations and those that it imports, by name in lower case.
Exports = Mapping[str, tuple[Declaration, ...]]
Report = Callable[[ScriptError], None]

_KINDS: dict[type, str] = {
    SourceDeclaration: "source",
    FunctionDeclaration: "function",
    ConnectionDeclaration: "connection",
}


@dataclass
class Script:
    scope: Scope
    statements: list[Statement]


@dataclass
class Importer:
    """Reads imported files. `loaded` gains each file that is read, so none is read twice."""

    loaded: dict[Path, Exports]
    report: Report
    # Names, in lower case, whose statements could not be read; and whether a whole file could not.
    unreadable: set[str] = field(default_factory=set)
    incomplete: bool = False
    sandboxed: bool = False

    def scripts(self, statements: Sequence[Statement | InvalidStatement], base_dir: Path) -> list[Script]:
        """Every file not loaded before, each ahead of its importer. The script itself is last."""
        file = next((each.span.file for each in statements if isinstance(each, Statement) and each.span), None)
        first = self._script(statements, (base_dir / Path(file).name).resolve() if file else None, base_dir)
        finished: list[Script] = []
        trail = [(first, _imports(first))]
        while trail:
            script, remaining = trail[-1]
            if (statement := next(remaining, None)) is None:
                trail.pop()
                self._finish(script)
                finished.append(script)
            elif imported := self._read(statement, script.scope, [each.scope.file for each, _ in trail]):
                trail.append((imported, _imports(imported)))
        return finished

    def _script(self, read: Sequence[Statement | InvalidStatement], file: Path | None, base_dir: Path) -> Script:
        statements = []
        for each in read:
            if isinstance(each, InvalidStatement):
                self.report(each.error)
                self.unreadable.update(map(str.lower, each.names))
                self.incomplete |= each.imports
            else:
                statements.append(each)
        namespace = next((each.name for each in statements if isinstance(each, Namespace)), DEFAULT_NAMESPACE)
        return Script(Scope(file, namespace, base_dir, self.sandboxed), statements)

    def _read(self, statement: Import, importer: Scope, trail: list[Path | None]) -> Script | None:
        path = importer.base_dir / statement.path
        try:
            file = _real_path(statement, importer)
            if file in trail:
                names = " → ".join(each.name for each in (*trail[trail.index(file) :], file) if each)
                self.report(AnalysisError(f"these files import each other in a cycle: {names}", statement.span))
            if file in trail or file in self.loaded:
                return None
            with file.open(encoding="utf-8") as stream:
                text = stream.read(MAX_SCRIPT_LENGTH + 1)
        except (OSError, ValueError) as error:
            reason = "it is not UTF-8 text" if isinstance(error, UnicodeError) else getattr(error, "strerror", error)
            self.incomplete = True
            message = f'cannot import "{statement.path}": {reason}'
            self.report(AnalysisError(message, statement.span, f"the path leads to {path}"))
            return None
        return self._script(list(read_statements(text, os.path.normpath(path))), file, file.parent)

    def _finish(self, script: Script) -> None:
        exports: dict[str, tuple[Declaration, ...]] = {}
        for statement in _imports(script):
            offered = self.loaded.get(_real_path(statement, script.scope))
            if offered is None:
                continue
            for name in statement.names:
                self._check(statement, name, offered)
            for name in [each.lower() for each in statement.names] or offered:
                exports[name] = tuple(dict.fromkeys(exports.get(name, ()) + offered.get(name, ())))
        for each in script.statements:
            if isinstance(each, Declaration) and not each.private:
                exports[each.name.lower()] = (*exports.get(each.name.lower(), ()), each)
        if script.scope.file:
            self.loaded[script.scope.file] = exports

    def _check(self, statement: Import, name: str, offered: Exports) -> None:
        kinds = [_KINDS.get(type(each), "relation") for each in offered.get(name.lower(), ())]
        if not kinds and name.lower() not in self.unreadable:
            hint = did_you_mean(name, (each[0].name for each in offered.values() if each))
            message = f"\"{statement.path}\" does not declare '{name}', or keeps it private"
            self.report(AnalysisError(message, statement.span, hint))
        elif kinds and statement.kind and statement.kind not in kinds:
            message = f"'{name}' in \"{statement.path}\" is a {kinds[-1]}, not a {statement.kind}"
            self.report(AnalysisError(message, statement.span))


def _imports(script: Script) -> Iterator[Import]:
    return (each for each in script.statements if isinstance(each, Import))


def _real_path(statement: Import, importer: Scope) -> Path:
    return Path(os.path.realpath(importer.base_dir / statement.path.replace("\0", "\ufffd")))
