"""What the translations of JSON paths share: chiefly, the keys of an object that a field name reads."""

from __future__ import annotations

import re
from collections.abc import Sequence

from relix_dialects.dialect import Declined
from relix_dialects.operations import Op
from relix_dialects.portable import Expr, operation

# The letters whose lower case has another upper case.
_SECOND_CAPITALS = {"i": "İ", "k": "\u212a", "å": "\u212b", "ω": "\u2126", "θ": "ϴ", "ß": "ẞ"}
_NEEDS_NO_ESCAPE = re.compile(r'[^"\\/\x00-\x1f\x7f\U00010000-\U0010ffff]{1,200}')
_LONGEST_PATH = 6

NOT_PLAIN = "a JSON document spells a key in another way, or gives it twice"
NOT_SCALAR = "a JSON array or object is a key of a group"


def require_plain(path: Sequence[str], server: str) -> None:
    """Declines a path with a name that JSON text may write in ways that `other_spellings` does not know."""
    if len(path) > _LONGEST_PATH:
        raise Declined(f"{server} is sent paths of {_LONGEST_PATH} names at most")
    for name in path:
        if not _NEEDS_NO_ESCAPE.fullmatch(name) or "İ" in name or "ς" in name.lower():
            raise Declined(f"{server} cannot look for every spelling of the key '{name}'")


def _cases(letter: str) -> list[str]:
    lower = letter.lower()
    found = {lower, letter, lower.upper(), lower.title(), _SECOND_CAPITALS.get(lower, lower)}
    return sorted(each for each in found if each.lower() == lower or each == _SECOND_CAPITALS.get(lower))


def _escape(text: str) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def any_case(name: str) -> str:
    """A regular expression for the name in any case. It needs no locale."""
    return "".join(f"[{''.join(cases)}]" if (cases := _cases(each))[1:] else _escape(each) for each in name)


def other_spellings(path: Sequence[str]) -> str:
    """A regular expression for JSON text that has one of these keys in another case, or with escapes."""

    def written(letter: str) -> str:
        escapes = (r"\\u" + any_case(f"{ord(each):04x}") for each in _cases(letter))
        return f"(?:{'|'.join([any_case(letter), *escapes])})"

    keys = (f'(?!{_escape(name)}"){"".join(map(written, name))}' for name in dict.fromkeys(path))
    return rf'"(?:{"|".join(keys)})"\s*:'


def twice(name: str) -> str:
    """A LIKE pattern that JSON text matches if it has this key twice, at any depth."""
    return f'%"{name}"%"{name}"%'


def with_json_null(node: Expr, translated: Expr) -> Expr:
    """A translated JSON value, without the NULLIF that a path ends in: for an operation that has no use for it."""
    is_wrapped = operation(node) == Op.JSON_PATH and translated.name == "NULLIF"
    return translated.expressions[0] if is_wrapped else translated
