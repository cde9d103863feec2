"""What a generated case may contain."""

from dataclasses import dataclass

from tests.properties.reference.functions import EXACT, FLOATING
from tests.properties.reference.summaries import FURTHER
from tests.properties.reference.values import ANY, ARRAY, SCALARS, STRUCT

SQL_OPERATORS = frozenset(
    {"σ", "π", "ρ", "δ", "τ", "λ", "γ", "∀", "view", "subquery"}
    | {"×", "⨝", "⟕", "⟖", "⟗", "⋉", "▷", "USEMI", "⋈", "∘", "÷", "∪", "⊎", "⊔", "∩", "−", "∆"}
)
OPERATORS = SQL_OPERATORS | frozenset(
    {"μ", "LATERAL", "ASOF", "IJOIN", "UNIT", "SAMPLE", "SHUFFLE", "ROLL", "SOLVE", "passed"}
    | {"WINDOW", "ROLLING", "TOP", "SESSIONIZE", "DOWNSAMPLE", "PIVOT", "UNPIVOT"}
)
# These are left out unless asked for: tests/operators has larger graphs for them.
ENGINE_OPERATORS = frozenset({"CLOSURE", "PATH", "FIX", "DIFF"})
AGGREGATES = frozenset({"COUNT", "SUM", "AVG", "MIN", "MAX", "COLLECT", "ARGMAX", "ARGMIN"})
FUNCTIONS = frozenset(
    {*EXACT, *FLOATING, *AGGREGATES, *FURTHER, "IIf", "Nz", "Coalesce", "+", "-", "*", "/", "LIKE", "∈"}
)
FUNCTIONS |= {"Choose", "NULLIF", "LEAST", "representations"}
TYPES = frozenset({*SCALARS, ANY, ARRAY, STRUCT})


@dataclass(frozen=True)
class Options:
    # σ and π also serve as glue, whether listed or not.
    operators: frozenset[str] = OPERATORS
    # Scalar functions, aggregates, arithmetic, LIKE and ∈.
    functions: frozenset[str] = FUNCTIONS
    # Of stored columns (the scalar ones) and of expressions. NUMBER is always used.
    types: frozenset[str] = TYPES
    # False for tables in a database: the answer then does not depend on the order of their rows.
    ordered: bool = True
    # Whether there may be a schema-on-read table.
    documents: bool = True
    # The share of the other tables that may have a column of JSON values, if ANY is among the types.
    json_columns: float = 0.2
    # Whether numbers may be stored as floating point. Only for queries that compare and carry them.
    floats: bool = False
    # The share of tests that compare a column with constants at or near its values, as an index would serve.
    lookups: float = 0.2
    # Whether a query may end in a run error.
    errors: bool = True
    # Whether there may be numbers of more than 15 digits.
    long_numbers: bool = True
    # Roughly the most operators in a query.
    size: int = 6
