"""String similarity: edit distances, trigrams and Soundex."""

from __future__ import annotations

from relix.algebra.types import NUMBER, STRING
from relix.lowering.functions.family import Family
from relix.lowering.functions.text.basic import LENGTH
from relix_dialects import portable as sql
from relix_dialects.operations import Op
from relix_dialects.types import Plain, ValueType

FAMILY = Family("similarity")
define = FAMILY.define


def _define_measure(name: str, operation: Op, type_: ValueType) -> None:
    define(name, [STRING, STRING], returns=NUMBER)(
        lambda context, *texts: sql.let_all(texts, lambda *bound: sql.call(operation, type_, *bound))
    )


_define_measure("Levenshtein", Op.LEVENSHTEIN, LENGTH)
_define_measure("EditSimilarity", Op.EDIT_SIMILARITY, Plain.FLOAT)
_define_measure("JaroWinkler", Op.JARO_WINKLER, Plain.FLOAT)
_define_measure("Trigram", Op.TRIGRAM, Plain.FLOAT)

define("Soundex", [STRING], returns=STRING)(lambda context, text: sql.call(Op.SOUNDEX, Plain.STRING, text))
