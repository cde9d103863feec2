"""A workbook into Arrow, with its types inferred, against Polars."""

import random
import tempfile
from datetime import date, timedelta
from pathlib import Path

import polars
import xlsxwriter

import relix
from tests.bench.timing import best_of, print_table, verdict

MOST_TIMES = 1.5


def write_workbook(file, rows):
    pick = random.Random(1)
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "name", "price", "day", "paid", "quantity"])
        for n in range(1, rows + 1):
            name, price = f"item {pick.randrange(5000)}", pick.randrange(100_000) / 100
            sheet.write_row(n, 0, [n, name, price, date(2020, 1, 1) + timedelta(n % 1500), n % 3 == 0, n % 50])


def by_relix(file):
    with relix.open() as db:
        return db.read_excel(file).to_arrow()


def main(rows=200_000):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "orders.xlsx")
        write_workbook(file, rows)
        ours, found = best_of(5, lambda: by_relix(file))
        theirs, expected = best_of(5, lambda: polars.read_excel(file))
    assert [(*row[:2], float(row[2]), *row[3:]) for row in polars.from_arrow(found).rows()] == expected.rows()
    row = (f"{rows:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}×", verdict(ours <= MOST_TIMES * theirs))
    print_table("A workbook of six columns", ("Rows", "Relix, s", "Polars, s", "Ratio", f"{MOST_TIMES}×"), [row])
