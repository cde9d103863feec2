"""The spellings of the operators, and the reserved words."""

from __future__ import annotations

import re

from relix.algebra.operators import analytics, in_engine
from relix.algebra.operators.aggregates import ARITIES, SYNONYMS
from relix.algebra.relations import Rel
from relix_dialects.type_records import TEXT_FORMS
from relix_dialects.types import kind_of

# Each operator as the grammar has it, then its other spellings. ASCII text is rendered with the first of those.
SPELLINGS: dict[str, tuple[str, ...]] = {
    "σ": ("SELECT",),
    "π": ("PROJECT",),
    "ρ": ("RENAME",),
    "γ": ("GROUP",),
    "τ": ("SORT",),
    "λ": ("LIMIT",),
    "δ": ("DISTINCT",),
    "μ": ("UNNEST",),
    "ω": ("WHY",),
    "∀": ("FORALL",),
    "⋈": ("JOIN",),
    "×": ("CROSS",),
    "÷": ("DIV",),
    "∘": ("COMPOSE",),
    "⨝": ("><",),
    "⟕": ("LJOIN", "|><"),
    "⟖": ("RJOIN", "><|"),
    "⟗": ("FJOIN", "|><|"),
    "⋉": ("SEMI",),
    "▷": ("ANTI",),
    "∪": ("UNION",),
    "⊎": ("UALL",),
    "⊔": ("OUNION",),
    "∩": ("INTERSECT", "INTER"),
    "−": ("DIFF", "MINUS", "EXCEPT"),
    "∆": ("SYMDIFF",),
    "∧": ("AND",),
    "∨": ("OR",),
    "¬": ("NOT",),
    "∈": ("IN",),
    "∉": ("NOT IN",),
    "⊥": ("NULL",),
    "≠": ("!=", "<>"),
    "≤": ("<=",),
    "≥": (">=",),
    "→": ("->",),
    "↔": ("<->",),
    "UNIT": ("UNIT", "DEE"),
    "EMPTY": ("EMPTY", "DUM"),
}
CANONICAL = {spelling: operator for operator, spellings in SPELLINGS.items() for spelling in spellings}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_OPERATORS = (each for module in (analytics, in_engine) for each in vars(module).values() if isinstance(each, type))
_DECLARED_KEYWORDS = {
    each.syntax.partition("[")[0].split()[0] for each in _OPERATORS if issubclass(each, Rel) and each.syntax
}
RELATION_STARTERS = _words(
    "PROJECT SELECT RENAME GROUP SORT ORDER LIMIT DISTINCT UNNEST FORALL TOP UNIT DEE EMPTY DUM WHY COVER SOLVE "
    "OPTIMIZE FIX ITERATE CLOSURE RCLOSURE CLUSTER PATH TRACE TREE ROLL"
).union(_DECLARED_KEYWORDS)
BINARY_OPERATORS = frozenset([*"⋈×÷∘⨝⟕⟖⟗⋉▷∪⊎⊔∩−∆", "USEMI", "ASOF", "IJOIN", "LATERAL"])
AGGREGATES = _words("SUM AVG COUNT MIN MAX COLLECT ARGMAX ARGMIN")
UNRESERVED_AGGREGATES = frozenset([*ARITIES, *SYNONYMS]) - AGGREGATES
# The words that start a literal, and its type. A further one needs no reserving: it is a keyword only before a string.
LITERAL_TYPES = {kind_of(type_).upper(): kind_of(type_).upper() for type_ in TEXT_FORMS} | {"X": "BINARY"}
RESERVED = (RELATION_STARTERS | AGGREGATES | _words("DATE TIME TIMESTAMP DURATION")) | _words(
    "JOIN LJOIN RJOIN FJOIN SEMI ANTI USEMI ASOF IJOIN LATERAL CROSS DIV COMPOSE INTER INTERSECT UNION UALL OUNION "
    "DIFF MINUS EXCEPT SYMDIFF TRUE FALSE NULL AND OR NOT IS IN LIKE ALLOCATE AS ASC BY DESC EXACT FOR GAP HOPS "
    "MAXIMIZE MINIMIZE ORDINALITY OVER PER ROWS SEED SUBJECT TIES TO USING VIA WITH WITHIN"
)

OPERATOR_LETTERS = "σπργτλδμω"
STATEMENT_WORD = re.compile(r"[^\W\d]\w*")
EXPRESSION_WORD = re.compile(rf"[^\W\d{OPERATOR_LETTERS}][^\W{OPERATOR_LETTERS}]*")


def as_keyword(word: str) -> str:
    """A word in the case that keywords are listed in. Only ASCII counts: `ſum` is no SUM."""
    return word.upper() if word.isascii() else ""
