"""SQL's functions of text."""

from __future__ import annotations

import re
from functools import partial

from relix.algebra.scalars import Arithmetic, Compare, Like, Literal, Scalar, constant
from relix.algebra.types import STRING, ArrayType
from relix.sql.functions.family import Family
from relix.sql.functions.nested import contains_element
from relix.sql.parsing import unsupported
from relix.sql.scalars.casts import as_text
from relix.sql.scalars.operators import require_string
from relix.sql.scalars.typed import (
    TRUE,
    ZERO,
    call,
    repeatable,
    require_text,
    switch,
    text_of,
    type_of,
    whole_number_of,
)

FAMILY = Family()

FAMILY.same_as("SQL_UPPER", "upper", "ucase")
FAMILY.same_as("SQL_LOWER", "lower", "lcase")
FAMILY.same_as("SQL_REVERSE", "reverse")
FAMILY.same_as("ASCII", "ascii")
FAMILY.same_as("Chr", "chr")
FAMILY.same_as("OCTET_LENGTH", "strlen", "octet_length")
FAMILY.same_as("MD5", "md5")
FAMILY.same_as("SHA1", "sha1")
FAMILY.same_as("SHA256", "sha256")
FAMILY.same_as("TO_UTF8", "encode")
FAMILY.same_as("FROM_UTF8", "decode")
FAMILY.same_as("TO_BASE64", "to_base64", "base64")
FAMILY.same_as("FROM_BASE64", "from_base64")
FAMILY.same_as("STRPOS", "strpos", "instr", arity=2)
FAMILY.same_as("REPEAT", "repeat", arity=2)
FAMILY.same_as("STRING_SPLIT", "string_split", "str_split", "split", "string_to_array", arity=2)
FAMILY.same_as("Replace", "replace", arity=3)
FAMILY.same_as("LPAD", "lpad", arity=3)
FAMILY.same_as("RPAD", "rpad", arity=3)
FAMILY.same_as("TRANSLATE", "translate", arity=3)


@FAMILY.define("length", "len", "char_length", "character_length")
def _length(value: Scalar) -> Scalar:
    return call("CARDINALITY" if isinstance(type_of(value), ArrayType) else "LENGTH", value)


def _trim(function: str, text: Scalar, characters: Scalar | None = None) -> Scalar:
    return call(function, text, characters) if characters else call(function, text)


for _name in ("trim", "ltrim", "rtrim"):
    FAMILY.define(_name)(partial(_trim, f"SQL_{_name.upper()}"))


def _is_natural(number: Scalar) -> bool:
    known = whole_number_of(number)
    return known is not None and known >= 0


@FAMILY.define("substring", "substr")
def _substring(text: Scalar, start: Scalar, length: Scalar | None = None) -> Scalar:
    numbers = [start, length] if length else [start]
    return call("SUBSTRING" if all(map(_is_natural, numbers)) else "SQL_SUBSTRING", text, *numbers)


def slice_of(text: Scalar, first: Scalar | None, last: Scalar | None) -> Scalar:
    """`text[first:last]`, with both ends. A negative position counts from the end."""
    start, end = whole_number_of(first or constant(1)), whole_number_of(last or constant(-1))
    if type_of(text) is not STRING or start is None or end is None or start < 0 <= end:
        raise unsupported("this slice", hint="only a text has one, between constants; or use substring")
    if start < 0:
        text = call("Right", text, -start)
    if end != -1:
        text = _end("Left", text, constant(end + (end < 0)))
    return call("SUBSTRING", text, start) if start > 1 else text


def _end(function: str, text: Scalar, count: Scalar) -> Scalar:
    """A negative count leaves out so many at the other end."""
    if _is_natural(count):
        return call(function, text, count)
    rest = call("GREATEST", Arithmetic(call("LENGTH", repeatable(text)), "+", repeatable(count)), ZERO)
    return call(function, text, switch(Compare(count, "<", ZERO), rest, count))


FAMILY.define("left")(partial(_end, "Left"))
FAMILY.define("right")(partial(_end, "Right"))


@FAMILY.define("concat")
def _concatenate(first: Scalar, *rest: Scalar) -> Scalar:
    return call("CONCAT", *map(as_text, (first, *rest)))


@FAMILY.define("concat_ws")
def _concatenate_with(between: Scalar, first: Scalar, *rest: Scalar) -> Scalar:
    return call("CONCAT_WS", between, *map(as_text, (first, *rest)))


@FAMILY.define("split_part")
def _split_part(text: Scalar, between: Scalar, position: Scalar) -> Scalar:
    if text_of(between) and whole_number_of(position):
        return call("SPLIT_PART", text, between, position)
    pieces = call("STRING_SPLIT", repeatable(text), repeatable(between))
    is_known = Compare(Arithmetic(call("STRPOS", text, between), "+", call("Abs", repeatable(position))), "≥", ZERO)
    return switch(is_known, call("Coalesce", call("ELEMENT", pieces, position), ""))


@FAMILY.define("contains")
def contains(value: Scalar, sought: Scalar) -> Scalar:
    if isinstance(type_of(value), ArrayType):
        return contains_element(value, sought)
    return Compare(call("STRPOS", value, sought), ">", ZERO)


def _has_at_end(function: str, pattern: str, text: Scalar, sought: Scalar) -> Scalar:
    if (known := text_of(sought)) is not None and not re.search("[%_]", known):
        return Like(text, Literal(pattern.format(known)))
    return Compare(call(function, text, call("LENGTH", repeatable(sought))), "=", sought)


FAMILY.define("starts_with", "prefix")(partial(_has_at_end, "Left", "{}%"))
FAMILY.define("ends_with", "suffix")(partial(_has_at_end, "Right", "%{}"))


def like(text: Scalar, pattern: Scalar, ignore_case: bool, escape: str | None) -> Scalar:
    text, pattern = require_string(text, "LIKE"), require_string(pattern, "LIKE")
    if not ignore_case:
        return Like(text, pattern, escape=escape)
    if escape and escape.lower() != escape.upper():
        raise unsupported("ILIKE with a letter as its ESCAPE")
    known = text_of(pattern)
    folded = Literal(known.lower()) if known is not None and known.isascii() else call("SQL_LOWER", pattern)
    return Like(call("SQL_LOWER", text), folded, escape=escape)


def _pattern(pattern: Scalar, options: Scalar | None, legal: str = "ics") -> tuple[Scalar, list[str]]:
    """A regular expression and its flags as Relix takes them. There, `.` matches a line break unless told not to."""
    flags = require_text(options, "an option of a regular expression") if options else ""
    if wrong := set(flags) - set(legal):
        raise unsupported(f"the option '{min(wrong)}' of a regular expression")
    known, kept = text_of(pattern), [flags.replace("s", "")] if flags.strip("s") else []
    if "s" in flags or (known is not None and "." not in re.sub(r"\\.", "", known)):
        return pattern, kept
    return Arithmetic(Literal("(?-s)"), "+", pattern) if known is None else Literal("(?-s)" + known), kept


@FAMILY.define("regexp_matches")
def matches(text: Scalar, pattern: Scalar, options: Scalar | None = None) -> Scalar:
    pattern, flags = _pattern(pattern, options)
    return Compare(call("REGEXP_LIKE", text, pattern, *flags), "=", TRUE)


@FAMILY.define("regexp_full_match")
def fully_matches(text: Scalar, pattern: Scalar, options: Scalar | None = None) -> Scalar:
    if (known := text_of(pattern)) is not None:
        return matches(text, Literal(f"^(?:{known})$"), options)
    return matches(text, Arithmetic(Arithmetic(Literal("^(?:"), "+", pattern), "+", Literal(")$")), options)


@FAMILY.define("regexp_replace")
def _replace_matches(text: Scalar, pattern: Scalar, new: Scalar, options: Scalar | None = None) -> Scalar:
    pattern, flags = _pattern(pattern, options, "icsg")
    # The whole match is \0 in SQL. Any other escape but a group's is an error there.
    written = require_text(new, "a replacement in regexp_replace")
    ours = re.sub(r"\\(.)", lambda found: r"\&" if found[1] == "0" else found[0], written)
    return call("REGEXP_REPLACE", text, pattern, ours, *flags)


def _extract(function: str, text: Scalar, pattern: Scalar, group: Scalar = ZERO) -> Scalar:
    if whole_number_of(group) not in range(10):
        raise unsupported("a group that is not a constant from 0 to 9")
    return call(function, text, pattern, group)


FAMILY.define("regexp_extract")(partial(_extract, "SQL_REGEXP_EXTRACT"))
FAMILY.define("regexp_extract_all")(partial(_extract, "SQL_REGEXP_EXTRACT_ALL"))
