"""The few values of a CSV column that disagree with its others in spelling, currency or width."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import partial

from relix_dialects.duckdb.templates import Transform, cases, column, let, select
from relix_dialects.portable import Expr
from relix_dialects.templates import fill
from relix_dialects.types import Plain, ValueType
from relix_federation.decoding import texts
from relix_federation.decoding.decoders import VALUE
from relix_federation.files.csv.columns import is_any
from relix_federation.files.csv.options import CsvOptions
from relix_federation.files.csv.scan import Scan
from relix_federation.files.csv.spelling_profiles import trim_to_null
from relix_federation.files.csv.spellings import CURRENCY, Spelling, candidate_spellings
from relix_federation.files.outliers import TOO_WIDE, are_few, choose_scale, is_too_wide


@dataclass(frozen=True)
class Outliers:
    """Values that are readable alone, but not in one column with its others."""

    test: Transform  # of trimmed text
    verdict: str


def find_outliers(scan: Scan, options: CsvOptions, name: str, declared: ValueType) -> Outliers | None:
    """The few values that are spelled otherwise than a column's others, or in another currency, or are too wide."""
    spellings = candidate_spellings(Plain.NUMBER if is_any(declared) else declared, options)
    if is_any(declared):
        spellings = [Spelling("", texts.plain_number)]
    first, last = spellings[0], spellings[-1]
    is_number = declared is Plain.NUMBER or is_any(declared)

    def differs(text: Expr) -> Expr:
        a, b = (texts.number_display(each.read(text)) if is_number else each.read(text) for each in (first, last))
        return fill("COALESCE($a <> $b, FALSE)", a=a, b=b)

    def sign(text: Expr) -> Expr:
        return fill("regexp_extract($text, $currency)", text=text, currency=CURRENCY)

    def reading(text: Expr) -> Expr:
        return fill("COALESCE($a, $b)", a=first.read(text), b=last.read(text))

    def digits(text: Expr, measure: Transform) -> Expr:
        return fill("COALESCE($digits, 0)", digits=let(reading(text), measure)) if is_number else fill("0")

    values = select({"v": trim_to_null(column("t0"))}, scan.texts([name]))
    profile = fill(
        """SELECT $a IS NULL, $b IS NULL, $differs, $sign, $whole, $scale, CAST(sum(n) AS BIGINT)
           FROM (SELECT v, count(*) AS n FROM $values WHERE v IS NOT NULL GROUP BY v) GROUP BY ALL ORDER BY ALL""",
        a=first.read(VALUE),
        b=last.read(VALUE),
        differs=differs(VALUE),
        sign=sign(VALUE),
        whole=digits(VALUE, texts.whole_digits),
        scale=digits(VALUE, texts.scale_digits),
        values=values,
    )
    groups = scan.workspace.run(profile).fetchall()
    total = sum(group[-1] for group in groups)
    not_first, not_last, ambiguous = (sum(group[-1] for group in groups if group[i]) for i in range(3))
    signs: Counter[str] = Counter()
    for *_, currency, _, _, count in groups:
        signs[currency] += count * bool(currency)

    if len(spellings) > 1 and not_first and not_last:
        usual, odd = (first, not_first) if not_first < not_last else (last, not_last)
        if not (not_first != not_last and are_few(odd, total)):
            return None
        verdict = f"does not fit {usual.option}, as the column's other values do"
        return Outliers(lambda text: fill("$value IS NULL", value=usual.read(text)), verdict)
    if ambiguous and not (not_first or not_last):
        verdict = f"can be read in two ways; say which with {first.option} or {last.option}"
        return Outliers(differs, verdict) if are_few(ambiguous, total) else None
    if len(+signs) > 1 and not is_any(declared):
        [(usual_sign, count)] = signs.most_common(1)

        def has_other_sign(text: Expr) -> Expr:
            return fill("$sign NOT IN ('', $usual)", sign=sign(text), usual=usual_sign)

        verdict = f"is in another currency than the column's {usual_sign}"
        return Outliers(has_other_sign, verdict) if are_few(signs.total() - count, signs.total()) else None

    if (places := choose_scale([group[-3:] for group in groups])) is None:
        return None
    return Outliers(lambda text: let(reading(text), partial(is_too_wide, scale=places)), TOO_WIDE)


def is_outlier(text: Expr, outliers: Outliers) -> Expr:
    return let(trim_to_null(text), lambda bare: cases([(fill("$bare IS NOT NULL", bare=bare), outliers.test(bare))]))
