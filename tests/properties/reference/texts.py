"""The functions of text that SQL databases have, and those of patterns, digests, likeness and arrays."""

import hashlib
import json
import re
import unicodedata
from decimal import Decimal
from itertools import groupby

from tests.properties.reference.signatures import COUNT, Function, require
from tests.properties.reference.values import ANY, ARRAY, BINARY, BOOLEAN, NUMBER, STRING, UndeterminedError, display

# Python reads each as RE2 does, and none matches nothing beside a longer match.
REGEXES = [
    "a",
    "^a",
    "b$",
    "[a-c]+",
    r"\d",
    r"^\w+$",
    "(a)(.)",
    "a|B|é",
    r"[^a]\W",
    "a.*b",
    "^$",
    "(ab)+",
    "(",
    r"\s\S",
]
# What the generator gives as an argument, by function and position.
ARGUMENTS = {
    **{(name, 1): REGEXES for name in ("REGEXP_LIKE", "REGEXP_SUBSTR", "REGEXP_COUNT", "REGEXP_REPLACE")},
    **{(name, 2): ["i", "i", "c", "ic", "ci", "", "g"] for name in ("REGEXP_LIKE", "REGEXP_SUBSTR", "REGEXP_COUNT")},
    ("REGEXP_REPLACE", 2): ["", "x", r"<\&>", r"\2\1", r"\\&\0\9"],
    ("REGEXP_REPLACE", 3): ["g", "gi", "igc", "i", "x"],
    ("HASHBYTES", 0): ["MD5", "sha", "SHA2_256", "sha2_512", "SHA256"],
    ("STANDARD_HASH", 1): ["MD5", "sha384", "SHA256", "SHA"],
    ("JSON_VALUE", 0): ['{"a": 1.50, "b": ["x", true]}', '["é", null]', '{"a": {}}', "{a}", "[1,]", "7"],
    ("JSON_VALUE", 1): ["$", "$.a", "$.A", '$."b"[1]', "$.b[0]", "$[0]", "$[1]", "$.*"],
}


def _substring(text, start, count=2**33):
    require(count >= 0)
    return "".join(each for position, each in enumerate(text, 1) if start <= position < start + count)


def _small(count):
    if count > 1000:
        raise UndeterminedError("too long a text to compute")
    return max(count, 0)


def _filling(text, length, filling=" "):
    return (filling * _small(length))[: max(length - len(text), 0)]


def _split_part(text, between, position):
    require(position)
    pieces = text.split(between) if between else [text]
    return pieces[position - (position > 0)] if abs(position) <= len(pieces) else ""


def _capitalised(text):
    runs = groupby(text, lambda each: each.isalpha() or unicodedata.category(each) == "Nd")
    words = ((is_word, "".join(run)) for is_word, run in runs)
    return "".join(w[0].upper() + w.lower()[len(w[0].lower()) :] if is_word else w for is_word, w in words)


def _joined(between, *values):
    return None if between is None else between.join(display(each) for each in values if each is not None)


def _array_text(array, between, for_null=None):
    if array is None or between is None:
        return None
    return _joined(between, *(for_null if each is None else each for each in array))


def _digest(algorithm, text):
    require(algorithm)
    return hashlib.new(algorithm, text.encode() if isinstance(text, str) else text).hexdigest()


_DIGESTED = [(STRING,), (BINARY,)]
_BY_BITS = {0: "sha256", 224: "sha224", 256: "sha256", 384: "sha384", 512: "sha512"}
_HASHBYTES = {"MD5": "md5", "SHA": "sha1", "SHA1": "sha1", "SHA2_256": "sha256", "SHA2_512": "sha512"}
_STANDARD = {each.upper(): each for each in ("md5", "sha1", "sha256", "sha384", "sha512")}


def _compiled(pattern, flags, legal="ic"):
    require(set(flags) <= set(legal) and pattern != "(")
    if pattern not in REGEXES:
        raise UndeterminedError("Python may read the pattern differently")
    written = pattern.replace("$", r"\Z").replace(r"\s", "[\t\n\f\r ]").replace(r"\S", "[^\t\n\f\r ]")
    written = written.replace(r"\w", "[0-9A-Za-z_]").replace(r"\W", "[^0-9A-Za-z_]").replace(r"\d", "[0-9]")
    return re.compile(written, re.DOTALL | (re.IGNORECASE if flags.replace("g", "").endswith("i") else 0))


def _found(text, pattern, flags="", legal="ic"):
    compiled = _compiled(pattern, flags, legal)
    if compiled.flags & re.IGNORECASE and {"İ", "ı"} & set(text):
        raise UndeterminedError("Python takes these for cases of i")
    return list(compiled.finditer(text))


def _replaced(text, pattern, replacement, flags=""):
    for found in _found(text, pattern, flags, "icg")[: None if "g" in flags else 1][::-1]:
        groups = dict(zip("&123456789", (found[0], *found.groups(""), *[""] * 9), strict=False))
        written = re.sub(r"(?s)\\(.)", lambda escape, groups=groups: groups.get(escape[1], escape[1]), replacement)
        text = text[: found.start()] + written + text[found.end() :]
    return text


def json_at(text, path):
    step = r'\.(\w+)|\."([^"]*)"|\[(\d+)\]'
    require(re.fullmatch(rf"\$(?:{step})*", path))
    try:
        value = json.loads(text, parse_float=Decimal, parse_constant=int)
    except ValueError:
        return None
    for name, quoted, index in re.findall(step, path):
        parts = dict(enumerate(value)) if isinstance(value, list) else value if isinstance(value, dict) else {}
        value = parts.get(int(index) if index else name or quoted)
    return value


def _json_value(text, path):
    value = json_at(text, path)
    return None if isinstance(value, list | dict | None) else str(value).lower() if type(value) is bool else str(value)


def _edits(a, b):
    row = list(range(len(b) + 1))
    for i, one in enumerate(a, 1):
        above, row = row, [i]
        for j, other in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (one != other)))
    return row[-1]


def _jaro_winkler(a, b):
    reach, taken = max(0, max(len(a), len(b)) // 2 - 1), []
    for i, one in enumerate(a):
        taken += [j for j, other in enumerate(b) if abs(i - j) <= reach and one == other and j not in taken][:1]
    if not (count := len(taken)):
        return float(a == b)
    swaps = sum(b[one] != b[other] for one, other in zip(taken, sorted(taken), strict=True)) / 2
    jaro = (count / len(a) + count / len(b) + (count - swaps) / count) / 3
    shared = max(n for n in range(5) if a[:n] == b[:n] and n <= len(a))
    return jaro + shared * 0.1 * (1 - jaro) if jaro >= 0.7 else jaro


def _trigram(*texts):
    a, b = ({f"  {text} "[at : at + 3] for at in range(len(text) + 1) if text} for text in texts)
    return len(a & b) / len(a | b) if a | b else 1.0


def _soundex(text):
    letters = [each.upper() for each in text if each.isascii() and each.isalpha()]
    sounds = {c: str(n) for n, group in enumerate(["BFPV", "CGJKQSXZ", "DT", "L", "MN", "R"], 1) for c in group}
    heard = [sounds.get(each, "") for each in letters[:1] + [c for c in letters[1:] if c not in "HW"]]
    return (letters[0] + "".join([code for code, _ in groupby(heard)][1:]) + "000")[:4] if letters else ""


_ONE, _TWO = [(STRING,)], [(STRING, STRING)]
_PADDING, _FLAGGED = [(STRING, COUNT), (STRING, COUNT, STRING)], [*_TWO, (STRING,) * 3]

TEXTS = {
    "SUBSTRING": Function([(STRING, COUNT), (STRING, COUNT, COUNT)], STRING, _substring),
    "STRPOS": Function(_TWO, NUMBER, lambda text, sought: text.find(sought) + 1),
    "CHARINDEX": Function(_TWO, NUMBER, lambda sought, text: text.find(sought) + 1),
    "ASCII": Function(_ONE, NUMBER, lambda text: ord(text[:1] or "\0")),
    "CONCAT": Function([(ANY,), (ANY,) * 3], STRING, lambda *values: _joined("", *values), sees_null=True),
    "CONCAT_WS": Function([(STRING, ANY, ANY)], STRING, _joined, sees_null=True),
    "LPAD": Function(_PADDING, STRING, lambda text, n, *rest: _filling(text, n, *rest) + text[: _small(n)]),
    "RPAD": Function(_PADDING, STRING, lambda text, n, *rest: text[: _small(n)] + _filling(text, n, *rest)),
    "REVERSE": Function(_ONE, STRING, lambda text: text[::-1]),
    "REPEAT": Function([(STRING, COUNT)], STRING, lambda text, count: text * _small(count)),
    "SPLIT_PART": Function([(STRING, STRING, COUNT)], STRING, _split_part),
    "INITCAP": Function(_ONE, STRING, _capitalised),
    **{each: Function(_DIGESTED, STRING, lambda text, a=each: _digest(a, text)) for each in ("MD5", "SHA1", "SHA256")},
    "SHA2": Function([(STRING, COUNT), (BINARY, COUNT)], STRING, lambda text, bits: _digest(_BY_BITS.get(bits), text)),
    "HASHBYTES": Function(
        [*_TWO, (STRING, BINARY)], STRING, lambda name, text: _digest(_HASHBYTES.get(name.upper()), text)
    ),
    "STANDARD_HASH": Function(
        [*_DIGESTED, *_TWO, (BINARY, STRING)],
        STRING,
        lambda text, name="SHA1": _digest(_STANDARD.get(name.upper()), text),
    ),
    "REGEXP_LIKE": Function(_FLAGGED, BOOLEAN, lambda *given: bool(_found(*given))),
    "REGEXP_SUBSTR": Function(_FLAGGED, STRING, lambda *given: next((each[0] for each in _found(*given)), None)),
    "REGEXP_COUNT": Function(_FLAGGED, NUMBER, lambda *given: len(_found(*given))),
    "REGEXP_REPLACE": Function([(STRING,) * 3, (STRING,) * 4], STRING, _replaced),
    "JSON_VALUE": Function(_TWO, STRING, _json_value),
    "CARDINALITY": Function([(ARRAY,)], NUMBER, len),
    "ARRAY_TO_STRING": Function([(ARRAY, STRING), (ARRAY, STRING, STRING)], STRING, _array_text, sees_null=True),
    "Levenshtein": Function(_TWO, NUMBER, _edits),
    "Soundex": Function(_ONE, STRING, _soundex),
}

SCORES = {
    "EditSimilarity": Function(_TWO, NUMBER, lambda a, b: 1 - _edits(a, b) / max(len(a), len(b), 1)),
    "JaroWinkler": Function(_TWO, NUMBER, _jaro_winkler),
    "Trigram": Function(_TWO, NUMBER, _trigram),
}
