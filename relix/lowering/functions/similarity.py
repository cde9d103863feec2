"""How alike two texts are."""

from __future__ import annotations

from relix.algebra.types import NUMBER, STRING
from relix.lowering.functions.family import Family
from relix.lowering.functions.text import LENGTH
from relix_dialects import portable as sql
from relix_dialects.types import Plain, ValueType

FAMILY = Family("similarity")
define = FAMILY.define


def _measure(name: str, operation: str, type_: ValueType) -> None:
    define(name, [STRING, STRING], returns=NUMBER)(
        lambda context, *texts: sql.let_all(texts, lambda *bound: sql.call(operation, type_, *bound))
    )


_measure("Levenshtein", "levenshtein", LENGTH)
_measure("EditSimilarity", "edit_similarity", Plain.FLOAT)
_measure("JaroWinkler", "jaro_winkler", Plain.FLOAT)
_measure("Trigram", "trigram", Plain.FLOAT)

define("Soundex", [STRING], returns=STRING)(lambda context, text: sql.call("soundex", Plain.STRING, text))
