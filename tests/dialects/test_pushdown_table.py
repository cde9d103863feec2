"""The tables of docs/pushdown.md are what the dialects accept. `--snapshot-update` writes them anew."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

import relix
from relix.algebra.types import ANY
from relix.lowering.functions import FUNCTIONS

pytestmark = pytest.mark.slow


PAGE = Path(__file__).parents[2] / "docs" / "pushdown.md"
SHOPS = {
    "Postgres": "postgres_shop",
    "MariaDB": "mariadb_shop",
    "SQLite": "sqlite_shop",
    "DuckDB": "duckdb_shop",
    "Generic": "generic_shop",
}
# These are only planned for, and never contacted.
CONNECTIONS = {
    "MongoDB": 'connection m from mongodb { uri: "mongodb://127.0.0.1", database: "planned_for_only" };',
    "Spark": 'connection m from spark { url: "sc://127.0.0.1" };',
}
DECLARED = """
source orders from m { table: "orders", schema: { id: NUMBER, customer: NUMBER, status: STRING, amount: NUMBER,
    qty: NUMBER, weight: NUMBER, paid: BOOLEAN, placed: DATE, shipped: TIMESTAMP } };
source customers from m { table: "customers", schema: { customer: NUMBER, name: STRING, credit: NUMBER } };
"""

KEYS = "π customer (d.orders) {} π customer (d.customers)"
OPERATORS = {
    "π of columns, ρ": "ρ R (π id, status (d.orders))",
    "σ on numbers": "σ qty > 1 (d.orders)",
    "σ on text: = ∈": "σ status = 'a' ∨ status ∈ {'b', 'c'} (d.orders)",
    "σ on text: < ≠": "σ status < 'a' ∧ status ≠ '' (d.orders)",
    "σ with LIKE": "σ status LIKE 'a%' (d.orders)",
    "σ on booleans": "σ paid = true (d.orders)",
    "σ on dates": "σ placed > DATE '2024-01-01' (d.orders)",
    "+ − × of integers": "π qty * (qty + 1) → x (d.orders)",
    "+ − × of decimals": "π amount * (1 - amount) → x (d.orders)",
    "/": "π amount / 3 → x (d.orders)",
    "arithmetic on times": "π shipped + DURATION 'PT1H' → x (d.orders)",
    "λ": "λ 3 (d.orders)",
    "τ": "τ status, qty DESC (d.orders)",
    "δ": "δ (π status, qty (d.orders))",
    "γ COUNT, MIN, MAX": "γ status, COUNT(*) → n, MIN(qty) → a, MAX(qty) → b (d.orders)",
    "γ SUM of integers": "γ SUM(qty) → x (d.orders)",
    "γ SUM of decimals": "γ SUM(amount) → x (d.orders)",
    "γ AVG": "γ AVG(qty) → x (d.orders)",
    "γ ARGMAX, ARGMIN": "γ ARGMAX(qty, status) → a, ARGMIN(qty, status) → b (d.orders)",
    "γ COUNT(DISTINCT …)": "γ COUNT(DISTINCT qty) → x (d.orders)",
    "γ VARIANCE, STDDEV": "γ VARIANCE(amount) → a, STDDEV(amount) → b (d.orders)",
    "γ MEDIAN, MODE": "γ MEDIAN(qty) → a, MODE(qty) → b (d.orders)",
    "γ STRING_AGG": "γ STRING_AGG(status, ',' ORDER BY id) → x (d.orders)",
    "γ ROLLUP, CUBE": "γ ROLLUP (customer, qty), COUNT(*) → n (d.orders)",
    "γ COLLECT": "γ COLLECT(qty) → x (d.orders)",
    "⋈ ⨝ ×": "d.orders ⋈ d.customers",
    "⟕ ⟖": "d.orders ⟕ qty = credit d.customers",
    "⟗": "d.orders ⟗ qty = credit d.customers",
    "⋉ ▷": "d.orders ⋉ qty = credit d.customers ▷ id = credit d.customers",
    "ASOF": "d.orders ASOF qty ≥ credit d.customers",
    "IJOIN": "d.orders IJOIN INTERSECTS (id, qty, credit, credit) d.customers",
    "∪ ⊎": KEYS.format("∪"),
    "∩ − ∆": f"({KEYS.format('∩')}) − ({KEYS.format('∆')})",
    "÷": "π status, customer (d.orders) ÷ π customer (d.customers)",
    "∀": "∀ customer : qty > 0 (d.orders)",
    "TOP": "TOP 1 id DESC PER customer (d.orders)",
    "WINDOW": "WINDOW LAG(qty, 1) SORT id AS x (WINDOW RANK() SORT qty AS r (d.orders))",
    "WINDOW PERCENT_RANK": "WINDOW PERCENT_RANK() SORT qty AS x (d.orders)",
    "ROLLING": "ROLLING SUM(qty) OVER 2 ROWS SORT id AS x (d.orders)",
    "ROLLING over a RANGE": "ROLLING SUM(qty) OVER RANGE 2 PRECEDING SORT id AS x (d.orders)",
    "SESSIONIZE by a number": "SESSIONIZE qty GAP 5 AS x (d.orders)",
    "SESSIONIZE by time": "SESSIONIZE shipped GAP DURATION 'PT5M' AS x (d.orders)",
    "DOWNSAMPLE": "DOWNSAMPLE shipped BY '1h' USING MAX (π shipped, qty (d.orders))",
    "UNPIVOT": "UNPIVOT (id, qty) AS (name, value) (d.orders)",
    "arrays and structs that a query builds, and μ of them": "μ x (π [id, qty] → x (d.orders))",
    "SAMPLE": "SAMPLE 0.5 (d.orders)",
}
ARGUMENTS = {
    "number": "amount",
    "string": "status",
    "binary": "TO_UTF8(status)",
    "boolean": "paid",
    "date": "placed",
    "time": "to_time(shipped)",
    "timestamp": "shipped",
    "duration": "(shipped - shipped)",
    "any": "qty",
}
# The calls that need particular arguments.
CALLS = {
    "Round": "Round(amount, 1)",
    "DATE_TRUNC": "DATE_TRUNC('day', shipped)",
    "IIf": "IIf(qty > 1, id, qty)",
    **{name: f"{name}(status)" for name in ("Nz", "IsNumeric", "CDbl", "CInt")},
    **{name: f"{name}(status AS NUMBER)" for name in ("CAST", "TRY_CAST")},
    "Entries": "Entries({a: qty})",
    "OfType": "OfType(qty, 'number')",
    **{name: f"{name}(amount, 1)" for name in ("TRUNC", "TRUNCATE")},
    **{name: f"{name}(month, qty, placed)" for name in ("DATEADD", "TIMESTAMPADD")},
    **{name: f"{name}(2024, id, 1)" for name in ("MAKE_DATE", "DATEFROMPARTS")},
    **{name: f"{name}(status, 5)" for name in ("LPAD", "RPAD")},
    **{name: f"{name}(status, '^a')" for name in ("REGEXP_LIKE", "REGEXP_SUBSTR", "REGEXP_COUNT")},
    **{name: f"{name}([id, qty])" for name in ("CARDINALITY", "ARRAY_LENGTH")},
    "ARRAY_TO_STRING": "ARRAY_TO_STRING([id, qty], ',')",
    "ELEMENT": "ELEMENT([id, qty], 1)",
    "ARRAY_CAT": "ARRAY_CAT([id], [qty])",
    "SQL_ARRAY_TO_STRING": "SQL_ARRAY_TO_STRING([id, qty], ',')",
    "SQL_JSON_FIELD": "SQL_JSON_FIELD({a: qty}, 'a')",
    **{name: f"{name}(status, 0)" for name in ("SQL_CAST", "SQL_TRY_CAST")},
    "DATEDIFF": "DATEDIFF(day, placed, shipped)",
    "TO_CHAR": "TO_CHAR(placed, 'YYYY-MM')",
    "FORMAT": "FORMAT(amount, 1)",
    "TIMEZONE": "TIMEZONE('Asia/Tokyo', shipped)",
    "Choose": "Choose(id, qty, id)",
    "SHA2": "SHA2(status, 512)",
    "HASHBYTES": "HASHBYTES('MD5', status)",
}


def call_of(function):
    """A call on columns; None for a function of no column, or of nested values."""
    arguments = [ARGUMENTS.get(str(takes[0] if takes else ANY)) for takes in function.signatures[0]]
    if arguments and all(arguments):
        return CALLS.get(function.name, f"{function.name}({', '.join(arguments)})")
    return None


def markdown(title, backends, rows):
    lines = [[title, *backends], ["---", *[":-:"] * len(backends)], *([name, *marks] for name, marks in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def test_the_page_says_what_the_dialects_accept(request):
    sessions = {name: request.getfixturevalue(shop).session for name, shop in SHOPS.items()}
    for name, connection in CONNECTIONS.items():
        sessions[name] = relix.open().define(connection + DECLARED)
        request.addfinalizer(sessions[name].close)

    def marks(query):
        texts = (query if name in SHOPS else query.replace("d.", "") for name in sessions)
        relations = (session.relation(text) for session, text in zip(sessions.values(), texts, strict=True))
        return tuple("✓" if each.plan().plan.op == "PushedScan" else "" for each in relations)

    alike = defaultdict(list)
    for function in FUNCTIONS.values():
        if call := call_of(function):
            alike[marks(f"π {call} → x (d.orders)")].append(function.name)
    tables = [
        markdown("Operator", sessions, [(name, marks(query)) for name, query in OPERATORS.items()]),
        markdown("Function", sessions, [(", ".join(alike[each]), each) for each in sorted(alike, reverse=True)]),
    ]
    page = PAGE.read_text(encoding="utf-8")
    written = re.sub(
        r"(?s)(?<=<!-- generated -->\n).*(?=<!-- end -->)", lambda _: "\n" + "\n".join(tables) + "\n", page
    )
    if request.config.getoption("--snapshot-update"):
        PAGE.write_text(written, encoding="utf-8")
    assert PAGE.read_text(encoding="utf-8") == written
