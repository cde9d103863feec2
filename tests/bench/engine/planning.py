"""The time from text to plan, with no source reachable."""

import sqlglot

import relix
from tests.bench.timing import best_of, print_table, verdict
from tests.bench.tpch.data import TABLES, Data
from tests.bench.tpch.placements import FEDERATED, declared_heading
from tests.bench.tpch.questions import QUESTIONS

MOST_OF_SQLGLOT, MOST_OF_A_SHORT_CHAIN = 10, 15
CONNECTIONS = """
connection postgres from database { url: "${URL}", dialect: postgres };
connection mongodb from mongodb { uri: "${URI}", database: "tpch" };
"""


def declarations(placement):
    data = Data(0.01)

    def source(table):
        schema = f"schema: {declared_heading(data.schema(table))}"
        if placement[table] == "csv":
            return f'source {table} from csv("{table}.csv") {{ {schema} }};'
        return f'source {table} from {placement[table]} {{ table: "{table}", {schema} }};'

    return CONNECTIONS + "\n".join(map(source, TABLES))


def seconds_to_plan(declared, script, runs):
    """Each run has a new session, so that nothing of the script has been analysed before."""

    def once():
        with relix.open(env={}) as db:
            db.define(declared)
            return best_of(1, lambda: db.script(script)[-1].optimized().plan())[0]

    return min(once() for _ in range(runs))


def chain(views, step):
    return (
        "V0 := { orders };"
        + "".join(f"V{i + 1} := {{ {step(f'V{i}', i)} }};" for i in range(views))
        + f"query V{views};"
    )


CHAINS = {
    "σ and π": lambda v, i: f"π o_orderkey, o_totalprice + {i} → o_totalprice (σ o_orderkey > {i} ({v}))",
    "each view used twice": lambda v, i: f"σ o_orderkey > {i} ({v}) ∪ σ o_totalprice < {i} ({v})",
}


def question_lines(runs):
    peer = [best_of(runs, lambda q=q: sqlglot.parse_one(q.sql).sql("postgres"))[0] for q in QUESTIONS]
    places = {"federated": FEDERATED, "all in Postgres": dict.fromkeys(TABLES, "postgres")}
    for name, placement in places.items():
        declared = declarations(placement)
        ours = [seconds_to_plan(declared, question.script, runs) for question in QUESTIONS]
        worst, question = max((a / b, q.name) for a, b, q in zip(ours, peer, QUESTIONS, strict=True))
        means = (f"{1000 * sum(each) / len(each):.1f}" for each in (ours, peer))
        yield (
            name,
            *means,
            f"{sum(ours) / sum(peer):.1f}×",
            f"{worst:.1f}× ({question})",
            verdict(worst <= MOST_OF_SQLGLOT),
        )


def chain_lines(runs):
    declared = declarations(FEDERATED)
    for name, step in CHAINS.items():
        short, long = (seconds_to_plan(declared, chain(views, step), runs) for views in (20, 200))
        yield (
            name,
            f"{1000 * short:.0f}",
            f"{1000 * long:.0f}",
            f"{long / short:.1f}×",
            verdict(long / short <= MOST_OF_A_SHORT_CHAIN),
        )


def main(runs=7):
    header = "Tables", "Relix, ms", "sqlglot, ms", "Ratio", f"Worst (≤ {MOST_OF_SQLGLOT}×)", "Target"
    print_table(
        "A TPC-H question from text to plan, beside sqlglot parsing and printing its SQL", header, question_lines(runs)
    )
    print()
    header = "Chain", "20 views, ms", "200 views, ms", f"Ratio (≤ {MOST_OF_A_SHORT_CHAIN}×)", "Target"
    print_table("A chain of views from text to plan", header, chain_lines(runs))
