"""A sandbox's settings: reads its file or dict, and holds the limits that a session's options can only tighten."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, TypeVar

from relix.algebra.statements import Query, Statement
from relix.analysis.declarations.sandbox import refusal
from relix.errors import AnalysisError, RelixError, did_you_mean, path_text
from relix.execution.engine.budgets import Budgets
from relix.syntax.lexer.tokens import MAX_SCRIPT_LENGTH
from relix.syntax.parser.parse import parse_script

T = TypeVar("T", int, float)

DEFAULT_LIMITS = {
    "maxInputChars": 100_000,
    "maxOutputRows": 10_000,
    "maxMaterializedRows": 10_000_000,
    "maxFixpointRounds": 1_000,
    "maxProcessedRows": 100_000_000,
    "timeoutMillis": 30_000,
    "maxMemoryBytes": 1_000_000_000,
    "maxSpillBytes": 4_000_000_000,
}
_LARGEST_LIMIT = 2**61


@dataclass(frozen=True, repr=False)
class Sandbox:
    """`folder` is where the paths in `declarations` start."""

    declarations: Sequence[Statement]
    folder: Path
    limits: Mapping[str, int]

    @classmethod
    def read(cls, given: object, base_dir: Path) -> Sandbox:
        """Reads a sandbox from its JSON file, or from a mapping of the same shape."""
        if isinstance(given, Sandbox):
            return given
        name, folder = "the sandbox", base_dir
        if not isinstance(given, Mapping):
            written = path_text(given, "a sandbox that is no dict")
            name, folder = f"the sandbox {written}", (base_dir / written).parent
            given = _read_json(base_dir / written, name)
        settings = _with_keys(given, ("declarations", "limits"), name)
        limits = dict(DEFAULT_LIMITS)
        for key, value in _with_keys(settings.get("limits", {}), list(limits), f"'limits' of {name}").items():
            if type(value) is not int or not 1 <= value <= _LARGEST_LIMIT:
                raise RelixError(f"{key} of {name} must be a whole number from 1 to 2⁶¹, not {value!r}")
            limits[key] = value
        if not isinstance(text := settings.get("declarations", ""), str):
            raise RelixError(f"'declarations' of {name} must be a script, as one string")
        declarations = parse_script(text, "<sandbox>")
        if query := next((each for each in declarations if isinstance(each, Query)), None):
            raise AnalysisError("a sandbox's declarations cannot hold a query", query.span)
        return cls(declarations, folder, limits)

    def tighten(self, own: Budgets) -> Budgets:
        """The sandbox's budgets, or the session's `own` where those are less."""
        return replace(
            own,
            max_fixpoint_rounds=_least(self.limits["maxFixpointRounds"], own.max_fixpoint_rounds),
            max_materialized_rows=_least(self.limits["maxMaterializedRows"], own.max_materialized_rows),
            max_processed_rows=_least(self.limits["maxProcessedRows"], own.max_processed_rows),
            max_memory_bytes=self.limits["maxMemoryBytes"],
            max_spill_bytes=self.limits["maxSpillBytes"],
        )

    def timeout(self, own: float | None) -> float:
        """In seconds. An `own` that is no number is left for the session to refuse."""
        most = min(self.limits["timeoutMillis"] / 1000, threading.TIMEOUT_MAX)
        return most if own is None or (isinstance(own, int | float) and own > most) else own

    def check_length(self, *texts: object) -> None:
        """Refuses text before it is parsed, if there is too much of it."""
        if sum(len(each) for each in texts if isinstance(each, str)) > (most := self.limits["maxInputChars"]):
            raise refusal(f"a text of more than {most:,} characters: the maxInputChars limit")

    def read_script(self, stream: BinaryIO) -> bytes:
        """A script's bytes. No more are read than it takes to tell that they are too many."""
        content = stream.read(4 * min(self.limits["maxInputChars"], MAX_SCRIPT_LENGTH) + 8)
        self.check_length(content.decode("utf-8-sig", errors="replace"))
        return content


def _least(limit: T, own: T | None) -> T:
    return limit if own is None else min(limit, own)


def _read_json(file: Path, name: str) -> object:
    def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
        keys = [key for key, _ in pairs]
        if repeated := next((key for key in keys if keys.count(key) > 1), None):
            raise RelixError(f"{name} has the key '{repeated}' twice")
        return dict(pairs)

    try:
        return json.loads(file.read_bytes(), object_pairs_hook=without_repeats)
    except OSError as error:
        raise RelixError(f"cannot read {name}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        place = f": see line {error.lineno}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        raise RelixError(f"{name} is not JSON{place}") from None


def _with_keys(given: object, known: Sequence[str], name: str) -> Mapping[str, object]:
    if not isinstance(given, Mapping):
        raise RelixError(f"{name} must be an object, with any of {', '.join(known)}")
    for key in given:
        if key not in known:
            hint = did_you_mean(str(key), known) or f"its keys are {', '.join(known)}"
            raise RelixError(f"{name} has no key '{key}'; {hint}")
    return given
