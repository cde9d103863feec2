"""Random stacks of σ, π, λ, τ, γ and δ over a collection give the reference evaluator's rows."""

from datetime import date, datetime, time
from decimal import Decimal
from random import Random

from bson import Decimal128

import relix
from tests.properties.generator.cases import generate
from tests.properties.generator.data import exact
from tests.properties.generator.options import AGGREGATES, Options
from tests.properties.generator.storage import schema_text
from tests.properties.reference.values import display

OPTIONS = Options(
    operators=frozenset({"σ", "π", "ρ", "λ", "view", "τ", "γ", "δ"}),
    functions=frozenset({"IIf", "Coalesce", "YEAR", "MONTH", "DAY", "LIKE", "∈"} | (AGGREGATES - {"COLLECT"})),
    ordered=False,
    documents=False,
    errors=False,
    size=3,
)


def stored(value, random):
    """A value in one of the forms that a document may hold it in."""
    if value is None or isinstance(value, str):
        return value
    value = exact(value)
    forms = [display(value)]
    if isinstance(value, bool) or (isinstance(value, datetime) and value.microsecond % 1000 == 0):
        forms.append(value)
    elif type(value) is date:
        forms.append(datetime.combine(value, time(random.randrange(24))))
    elif isinstance(value, Decimal | int):
        forms.append(Decimal128(forms[0]))
        forms += [float(value)] * (Decimal(repr(float(value))) == value)
        forms += [int(value)] * (value == int(value) and abs(value) < 2**63)
    return random.choice(forms)


def test_random_queries(mongodb, mongo_db):
    for seed in range(40):
        case, random = generate(seed, OPTIONS), Random(seed)
        with relix.open() as db:
            db.define(f'connection docs from mongodb {{ uri: "{mongodb}", database: "{mongo_db.name}" }};')
            for table in case.tables:
                collection = mongo_db.create_collection(f"{table.name}_{seed}")
                for row in table.rows:
                    fields = zip((name for name, _ in table.columns), row, strict=True)
                    collection.insert_one({n: stored(v, random) for n, v in fields if v is not None or seed % 2})
                binding = f'table: "{collection.name}", schema: {schema_text(table)}'
                db.define(f"source {table.name} from docs {{ {binding} }};")
            relation = db.define(case.definitions).relation(case.query)
            assert not case.disagreement(relation), case
