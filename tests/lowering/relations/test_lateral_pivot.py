import relix


def test_each_call_of_a_lateral_may_pivot_into_other_columns():
    with relix.open() as db:
        db.define("""
            Sales := csv[shop, month, total
            1, jan, 5
            1, feb, 6.5
            2, mar, 7];
            def months(k: NUMBER): RELATION := { PIVOT total BY month (σ shop = k (Sales)) };
        """)
        found = db.relation("τ shop (δ (π shop (Sales)) LATERAL months(shop))").run()
        assert [{name: row[name] for name in ("shop", "jan", "feb", "mar")} for row in found.rows] == [
            {"shop": 1, "jan": 5, "feb": 6.5, "mar": None},
            {"shop": 2, "jan": None, "feb": None, "mar": 7},
        ]
        assert db.relation("σ shop = 3 (Sales) LATERAL months(shop)").to_list() == []
