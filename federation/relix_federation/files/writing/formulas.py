"""Text that a spreadsheet would run as a formula when it opens a CSV or TSV file."""

from __future__ import annotations

from typing import Literal, get_args

Formulas = Literal["refuse", "escape", "keep"]
CHOICES: tuple[Formulas, ...] = get_args(Formulas)
# A spreadsheet takes what follows it for text.
ESCAPE = "'"

_BLANKS = "[\x00-\x20\x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]*"
# The end of a function's name, as in LOG10, and its bracket. The `1 (` of a phone number is none.
_CALL = f"[A-Za-z_\xc0-\u1fff][0-9.]*{_BLANKS}[(]"
# For both RE2 and `re`. East Asian spreadsheets also take the full-width signs, and `|` starts another program (DDE).
FORMULA = f"(?s)^{_BLANKS}(?:[=\uff1d]|[-+@\uff0d\uff0b\uff20].*(?:[|]|{_CALL}))"


def formula_message(place: str, text: str, escape: str, keep: str) -> str:
    """The message for a formula. `escape` and `keep` are those choices as the user would write them."""
    shown = repr(text if len(text) <= 40 else f"{text[:40]}…")
    return (
        f"{place} holds {shown}, which a spreadsheet would run as a formula; "
        f"use {escape} to put {ESCAPE} before such text, or {keep} to write it as it is"
    )
