"""The translations by which Spark hashes rows."""

from __future__ import annotations

from functools import partial

from relix_dialects.portable import Expr
from relix_dialects.spark.casts_and_constants import apply_template
from relix_dialects.spark.temporal import TO_MICROSECONDS
from relix_dialects.sql import cast, function, number
from relix_dialects.translations.checksums import DIGEST_DIGITS, translate_checksums
from relix_dialects.types import Plain


def _parse_hex(digest: Expr, start: int) -> Expr:
    digits = function("SUBSTRING", digest, number(start), number(DIGEST_DIGITS))
    return cast(function("CONV", digits, number(16), number(10)), "BIGINT")


CHECKSUMS = translate_checksums(
    _parse_hex,
    {
        # The servers print a whole number without a point.
        Plain.FLOAT: partial(apply_template, r"f_REGEXP_REPLACE(CAST($x AS VARCHAR), '\.0$', '')"),
        Plain.DATE: lambda value: cast(value, "STRING"),
        **{
            each: partial(apply_template, f"CAST({TO_MICROSECONDS[each]} AS VARCHAR)")
            for each in (Plain.TIME, Plain.TIMESTAMP, Plain.DURATION)
        },
    },
)
