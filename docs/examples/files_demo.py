"""A tour of Relix over SQLite, CSV and Parquet. The sample data is made in a temporary folder."""

import sqlite3
import tempfile
import textwrap
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import relix

HERE = Path(__file__).parent
REPORT = """\
SELECT region, sum(amount - coalesce(refund, 0)) AS sales, goal, round(100 * sales / goal, 1) AS percent
FROM shop.orders o
JOIN shop.customers c ON c.id = o.customer_id
LEFT JOIN refunds ON refunded_order = o.id
JOIN targets USING (region)
WHERE status = 'paid'
GROUP BY region, goal
ORDER BY region"""


def say(text: str) -> None:
    print(f"\n{textwrap.fill(text, 100)}\n")


def quote(code: str) -> None:
    print(textwrap.indent(code, "    "), end="\n\n")


def show_the_work_of_the_database(report: relix.Relation) -> None:
    say("2. The database does its share. Relix wrote this for it, and did the rest itself:")
    events = report.run().events
    for event in events:
        if event.code == "PUSHDOWN":
            quote(textwrap.fill(event.description.partition(": ")[2], 96))
    fetched = sum(event.rows or 0 for event in events if event.code == "SCAN" and "shop" in event.target)
    print(f"It sent back {fetched} rows.")


def show_the_rows_behind_a_figure(report: relix.Relation) -> None:
    say("3. Where does the North's figure come from? These rows of each source went into it:")
    for source, rows in report.contributors("region = 'North'").items():
        print(source)
        rows.sort(rows.columns[0]).show()


def show_why_a_row_is_missing(report: relix.Relation) -> None:
    say("4. The East has a target too. Why is it not in the report?")
    for drop in report.why_not("region = 'East'").drops:
        print(f"The filter {drop.condition} dropped what it had:")
        drop.rows.project("id", "customer_id", "status", "amount").show()


def show_exact_numbers(db: relix.Session, shop: sqlite3.Connection) -> None:
    say("5. Numbers are exact, whichever system holds them. What is 185.20 with 20% tax?")
    question = "SELECT amount * 1.2 FROM {} WHERE id = 102"
    print("SQLite by itself:", *shop.execute(question.format("orders")).fetchone())
    print("Relix:           ", db.from_sql(question.format("shop.orders")).scalar())


def show_a_copy_being_mended(db: relix.Session, report: relix.Relation, shop: sqlite3.Connection) -> None:
    say("6. The report is saved as a table, and then someone edits that table. What differs?")
    report.write_table("shop.saved")
    shop.executescript("UPDATE saved SET sales = 600 WHERE region = 'South'; DELETE FROM saved WHERE region = 'West'")
    differences = db.relation("shop.saved").diff(report, "region")
    differences.project("region", "change", "columns").sort("region").show()
    count = report.write_table("shop.saved", "sync", keys="region")
    say(
        f"A sync writes only those rows: {count.inserted} inserted, {count.updated} updated, {count.deleted} deleted. "
        f"Rows that still differ: {differences.count()}."
    )


with (
    tempfile.TemporaryDirectory() as folder,
    closing(sqlite3.connect(f"{folder}/shop.db")) as shop,
    relix.open(base_dir=folder) as db,
):
    shop.executescript((HERE / "shop.sql").read_text(encoding="utf-8"))
    refunds = {"refunded_order": [102, 108], "refund": [Decimal("35.10"), Decimal("120.00")]}
    db.table("new_refunds", refunds).write_parquet("refunds.parquet")

    db.connection("shop", "sqlite:///shop.db")
    db.read_parquet("refunds.parquet")
    db.read_csv(HERE / "targets.csv")
    report = db.from_sql(REPORT)

    print("A shop has its orders and customers in SQLite, its refunds in a Parquet file, and its targets in CSV.")
    say("1. One query reads all three. How did each region do against its target?")
    quote(REPORT)
    report.show()
    show_the_work_of_the_database(report)
    show_the_rows_behind_a_figure(report)
    show_why_a_row_is_missing(report)
    show_exact_numbers(db, shop)
    show_a_copy_being_mended(db, report, shop)
    print("To do this yourself, in twenty minutes: docs/tutorial.md")
