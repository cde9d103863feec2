"""String similarity: edit distances, trigrams and Soundex."""

from __future__ import annotations

from relix.algebra.types import NUMBER, STRING
from relix.lowering.functions.family import Family
from relix.lowering.functions.text.basic import LENGTH
from relix_dialects import portable as sql
from relix_dialects.types import Plain, ValueType

FAMILY = Family("similarity")
define = FAMILY.define


def _define_measure(name: str, operation: str, type_: ValueType) -> None:
    define(name, [STRING, STRING], returns=NUMBER)(
        lambda context, *texts: sql.let_all(texts, lambda *bound: sql.call(operation, type_, *bound))
    )


_define_measure("Levenshtein", "levenshtein", LENGTH)
_define_measure("EditSimilarity", "edit_similarity", Plain.FLOAT)
_define_measure("JaroWinkler", "jaro_winkler", Plain.FLOAT)
_define_measure("Trigram", "trigram", Plain.FLOAT)

define("Soundex", [STRING], returns=STRING)(lambda context, text: sql.call("soundex", Plain.STRING, text))
