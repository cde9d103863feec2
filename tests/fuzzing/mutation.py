"""Damaging good input, so that most of it stays right and a parser gets far."""

import re

_PIECES = re.compile(r"\w+|\s+|.", re.DOTALL)
_AWKWARD = [
    *"\"'`\\()[]{}|,;:.-+*/%$@#=<>?^~&!_ \t\r\n\0",
    *("\r\n", "--", "/*", "*/", "${", "${X}", "''", '""', "\ufeff", "\u2028", "\x85", "\x1b", "\udcff"),
    *("é", "İ", "ß", "ſ", "🙂", "²", "٣", "0", "-0", "00", "0.", ".5", "1e999", "1e-999", "1e99999999999999999999"),
    *("9" * 19, "9" * 39, "9" * 5000, "0." + "1" * 60, "NaN", "inf", "NULL", "true", "2024-02-30", "0000", "24:00:00"),
]


def mutated(chance, text, others):
    """`text` after a few edits, some with pieces of the `others`."""
    pieces = _PIECES.findall(text)
    for _ in range(chance.choice((1, 1, 1, 2, 2, 3, 6))):
        # Later text is hit more often: a script's queries come after its tables.
        at = int(len(pieces) * chance.random() ** chance.choice((1, 0.3)))
        end = at + chance.choice((0, 1, 1, 1, 2, 5))
        other = _PIECES.findall(chance.choice(others))
        start = chance.randrange(len(other))
        choices = [
            [],
            [chance.choice(_AWKWARD)],
            [chance.choice(_AWKWARD)],
            other[start : start + chance.choice((1, 1, 3, 12))],
            [chance.choice(pieces or [""])],
            pieces[at:end] * chance.choice((2, 2, 3, 300)),
        ]
        pieces[at:end] = chance.choice(choices)
    return "".join(pieces[: chance.randrange(len(pieces) + 1)] if chance.random() < 0.03 else pieces)
