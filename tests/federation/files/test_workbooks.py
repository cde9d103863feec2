"""Workbooks, as XlsxWriter, openpyxl and xlwt write them, and as the OpenDocument format spells them."""

import random
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from xml.sax.saxutils import escape

import openpyxl
import polars
import pytest
import xlsxwriter
import xlwt

import relix

pytestmark = pytest.mark.slow

FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
DIV0 = object()


def write_xlsx(path, sheets, since_1904=False):
    with xlsxwriter.Workbook(path, {"date_1904": since_1904, "strings_to_formulas": False}) as book:
        formats = {type_: book.add_format({"num_format": each}) for type_, each in FORMATS.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for r, c, value in cells_of(rows):
                if value is DIV0:
                    sheet.write_formula(r, c, "=1/0", None, "#DIV/0!")
                elif isinstance(value, timedelta):
                    sheet.write_number(r, c, value / timedelta(1), formats[timedelta])
                else:
                    sheet.write(r, c, value, formats.get(type(value)))


def write_xls(path, sheets, since_1904=False):
    book = xlwt.Workbook()
    book.dates_1904 = since_1904
    styles = {type_: xlwt.easyxf(num_format_str=each) for type_, each in FORMATS.items()}
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for r, c, value in cells_of(rows):
            if value is DIV0:
                sheet.row(r).set_cell_error(c, "#DIV/0!")
            else:
                style = styles.get(type(value), xlwt.Style.default_style)
                sheet.write(r, c, value / timedelta(1) if isinstance(value, timedelta) else value, style)
    book.save(path)


def ods_cell(value):
    text = ""
    match value:
        case None:
            return "<table:table-cell/>"
        case bool():
            own = f'"boolean" office:boolean-value="{str(value).lower()}"'
        case int() | float():
            own = f'"float" office:value="{value!r}"'
        case date():
            own = f'"date" office:date-value="{value.isoformat()}"'
        case time():
            own = f'"time" office:time-value="{value:PT%HH%MM%SS}"'
        case timedelta():
            own = f'"time" office:time-value="PT{value // timedelta(hours=1):02}H{value.seconds // 60 % 60:02}M00S"'
        case str():
            own, text = '"string"', escape(value)
        case _:
            own, text = '"string" office:string-value="" calcext:value-type="error"', "#DIV/0!"
    return f"<table:table-cell office:value-type={own}><text:p>{text}</text:p></table:table-cell>"


def write_ods(path, sheets, since_1904=False):
    def table(name, rows):
        lines = (f"<table:table-row>{''.join(map(ods_cell, row or [None]))}</table:table-row>" for row in rows)
        return f'<table:table table:name="{name}">{"".join(lines)}</table:table>'

    body = f"<office:body><office:spreadsheet>{''.join(map(table, sheets, sheets.values()))}</office:spreadsheet>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:document-content>{body}</office:body></office:document-content>")


def cells_of(rows):
    return [(r, c, value) for r, row in enumerate(rows) for c, value in enumerate(row) if value is not None]


WRITERS = {"xlsx": write_xlsx, "xls": write_xls, "ods": write_ods}


@pytest.fixture
def sheet(folder):
    def read(rows, suffix="xlsx", since_1904=False, **options):
        WRITERS[suffix](folder.path / f"T.{suffix}", {"Data": rows}, since_1904)
        return folder.session.read_excel(f"T.{suffix}", **options)

    return read


def types_of(relation):
    return [str(each.type) for each in relation.schema().columns]


@pytest.mark.parametrize("since_1904", [False, True])
@pytest.mark.parametrize("suffix", WRITERS)
def test_each_type_under_a_title(sheet, suffix, since_1904):
    header = ["id", "zip", "price", "paid", "day", "at", "clock", "took"]
    noon, hours = datetime(2024, 2, 29, 12, 30, 15), timedelta(hours=1)
    rows = [
        [1, "00731", 0.1, True, date(2024, 2, 29), noon, time(9, 30), 30 * hours],
        [2, "10115", 19.99, None, date(1999, 12, 31), datetime(2024, 3, 1), None, 2 * hours],
    ]
    found = sheet(
        [[], ["Orders in 2024"], [], *([None, *row] for row in (header, rows[0], [], rows[1]))], suffix, since_1904
    )
    assert list(found.schema().names) == header
    assert types_of(found) == ["number", "string", "number", "boolean", "date", "timestamp", "time", "duration"]
    for row in rows:
        row[2], row[5] = Decimal(str(row[2])), row[5].replace(tzinfo=UTC)
    assert [list(row) for row in found.to_list()] == rows


@pytest.mark.parametrize("suffix", WRITERS)
def test_an_error_cell_is_named(sheet, suffix):
    rows = [["id", "ratio"], [1, 0.5], [2, DIV0]]
    found = sheet(rows, suffix)
    with pytest.raises(relix.QueryExecutionError, match=f"T.{suffix}, sheet 'Data', cell B3, column ratio: .*#DIV/0!"):
        found.to_list()
    assert found.project("id").to_list() == [(1,), (2,)]
    assert sheet(rows, suffix, name="U", nulls="#DIV/0!").to_list() == [(1, Decimal("0.5")), (2, None)]


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_sheet_by_name_or_number(folder, suffix):
    WRITERS[suffix](folder.path / "book", {"First": [["n"], [1]], "2024": [["n"], [2]], "Third": [["n"], [3]]})
    for number, (chosen, n) in enumerate([(None, 1), (3, 3), ("2024", 2), ("third", 3)]):
        assert folder.session.read_excel("book", chosen, name=f"S{number}").scalar() == n
    for missing in (0, 4, "Fourth"):
        with pytest.raises(relix.RelixError, match=f"no sheet {missing!r}; it has 1 'First', 2 '2024', 3 'Third'"):
            folder.session.read_excel("book", missing)


def test_the_default_sheet_is_not_hidden(folder):
    book = openpyxl.Workbook()
    book.active.append(["lookup"])
    book.active.sheet_state = "hidden"
    book.create_sheet().append(["n"])
    book.active = 1
    book.save(folder.path / "b.xlsx")
    assert list(folder.session.read_excel("b.xlsx").schema().names) == ["n"]


def test_a_formula_is_its_stored_value(folder):
    with xlsxwriter.Workbook(folder.path / "b.xlsx") as book:
        cells = book.add_worksheet()
        cells.write_row(0, 0, ["n", "s"])
        cells.write_formula(1, 0, "=6*7", None, 42)
        cells.write_formula(1, 1, '="a"&"b"', None, "ab")
        cells.write(2, 0, 1)
    assert folder.session.read_excel("b.xlsx").to_list() == [(42, "ab"), (1, None)]


@pytest.mark.parametrize(("rows", "cell"), [([[1, "=A2*2"]], "B2"), ([[1, 2], ["=A2", "=B2"]], "A3")])
def test_a_formula_that_was_never_computed_is_not_null(folder, rows, cell):
    book = openpyxl.Workbook()
    for row in [["a", "b"], *rows]:
        book.active.append(row)
    book.save(folder.path / "b.xlsx")
    with pytest.raises(relix.QueryExecutionError, match=f"cell {cell}, .* a formula with no stored value"):
        folder.session.read_excel("b.xlsx").to_list()


@pytest.mark.parametrize("values", [[0.1, 1234567.891, -5], [0.1 + 0.2, 1e-7, 1e15], [1e22, 2**53, 1], [0, None, 0]])
def test_numbers_are_their_shortest_text(sheet, values):
    found = sheet([["k", "n"], *enumerate(values)], "xls").project("n").to_list()
    assert [row[0] for row in found] == [each and Decimal(repr(each)) for each in values]
    assert not any(isinstance(row[0], float) for row in found)


def test_numbers_too_wide_together_stay_floating_point(sheet):
    assert sheet([["n"], [1e30], [5.5e-17]]).to_list() == [(1e30,), (5.5e-17,)]


def test_openpyxl_and_polars_read_the_same(folder, sheet):
    pick = random.Random(1)
    rows = [
        [
            n,
            pick.choice(["é", "a b", None]),
            round(pick.uniform(-1e6, 1e6), n % 9),
            date(1950, 1, 1) + timedelta(n * 97),
        ]
        for n in range(500)
    ]
    ours = [(n, s, float(x), day) for n, s, x, day in sheet([["n", "s", "x", "day"], *rows]).to_list()]
    assert ours == polars.read_excel(folder.path / "T.xlsx").rows()
    cells = openpyxl.load_workbook(folder.path / "T.xlsx").active.iter_rows(min_row=2, values_only=True)
    assert ours == [(n, s, x, day.date()) for n, s, x, day in cells]


@pytest.mark.parametrize(
    ("cells", "type_", "values"),
    [
        ([1, " 2.5", " "], "number", [1, Decimal("2.5"), None]),
        ([1, "−2", "(1,200.75)"], "number", [1, -2, Decimal("-1200.75")]),
        ([1, "1,000"], "string", ["1", "1,000"]),
        ([10115, "00731", 0.5], "string", ["10115", "00731", "0.5"]),
        (["1", "2"], "string", ["1", "2"]),
        ([date(2024, 1, 31), "28.02.2024"], "date", [date(2024, 1, 31), date(2024, 2, 28)]),
        ([date(2024, 1, 31), "03/04/2024"], "string", ["2024-01-31", "03/04/2024"]),
        ([True, 7, datetime(2024, 1, 31, 9)], "string", ["true", "7", "2024-01-31T09:00:00"]),
    ],
)
def test_the_type_of_a_mixed_column(sheet, cells, type_, values):
    found = sheet([["k", "v"], *enumerate(cells)]).project("v")
    assert (types_of(found), [row[0] for row in found.to_list()]) == ([type_], values)


@pytest.mark.parametrize(
    ("type_", "cells", "values"),
    [
        ("STRING", [1, 1e21, date(2024, 1, 31), " "], ["1", "1" + "0" * 21, "2024-01-31", " "]),
        ("NUMBER", [1.125, "1.200,75"], [Decimal("1.125"), Decimal("1200.75")]),
        ("DECIMAL(5, 2)", [1.5], [Decimal("1.50")]),
        ("DOUBLE", [0.1, "2.5"], [0.1, 2.5]),
        ("BOOLEAN", [1, "FALSE", True], [True, False, True]),
        (
            "TIMESTAMP",
            [date(2024, 1, 31), "2024-02-01 09:00+01:00"],
            [datetime(2024, *d, tzinfo=UTC) for d in [(1, 31), (2, 1, 8)]],
        ),
        ("TIMESTAMPTZ", [datetime(2024, 1, 31, 9)], [datetime(2024, 1, 31, 9, tzinfo=UTC)]),
        ("TIME", [timedelta(hours=2), "9:30 pm"], [time(2), time(21, 30)]),
        ("DURATION", [time(1, 30), timedelta(hours=-36), "P1D"], [timedelta(hours=h) for h in (1.5, -36, 24)]),
        ("BINARY", ["00ff"], [b"\x00\xff"]),
        ("ANY", [1.5, "x", date(2024, 1, 31), None, True], [Decimal("1.5"), "x", date(2024, 1, 31), None, True]),
    ],
)
def test_a_declared_type(sheet, type_, cells, values):
    found = sheet([["Report"], ["K", "V"], *enumerate(cells)], schema={"v": type_})
    assert [row[0] for row in found.to_list()] == values


@pytest.mark.parametrize(
    ("type_", "cell", "message"),
    [
        ("NUMBER", "n/a", 'is not a NUMBER. If it stands for no value, add nulls: ["n/a"]'),
        ("NUMBER", "1,000", "can be read in two ways"),
        ("NUMBER", date(2024, 1, 31), "'2024-01-31' is not a NUMBER"),
        ("DATE", 45000, "The cell is a plain number"),
        ("DATE", datetime(2024, 1, 31, 9), "is not a DATE"),
    ],
)
def test_a_cell_that_does_not_fit_is_named(sheet, type_, cell, message):
    with pytest.raises(relix.QueryExecutionError, match="cell B3, column v: ") as raised:
        sheet([["k", "v"], [1], [2, cell]], schema={"v": type_}).to_list()
    assert message in str(raised.value)


BODY = [["id", "weight"], [1, 20], [2, 22]]


@pytest.mark.parametrize(
    ("rows", "cell", "option"),
    [
        ([*BODY, [], ["Total", 42], ["Printed on Monday"]], "A5", {"footer": 2}),
        ([BODY[0], [None, "kg"], *BODY[1:]], "B2", {"skip_after_header": 1}),
    ],
)
def test_a_total_or_units_do_not_turn_numbers_into_text(sheet, rows, cell, option):
    [(name, count)] = option.items()
    with pytest.raises(relix.RelixError, match=f"cell {cell}, .* into text.* {name}: {count};"):
        sheet(rows)
    assert sheet(rows, **option).to_list() == [(1, 20), (2, 22)]
    assert "string" in types_of(sheet(rows, name="Kept", **{name: 0}))


@pytest.mark.parametrize(
    "rows",
    [
        [["stock"], *BODY],
        [["Stock", None], ["Printed:", date(2024, 1, 31)], [], *BODY],
        [[None, "Stock"], *BODY],
        [*BODY[:2], BODY[0], BODY[2]],
    ],
)
def test_what_stands_around_the_rows(sheet, rows):
    assert [row.as_dict() for row in sheet(rows).to_list()] == [{"id": 1, "weight": 20}, {"id": 2, "weight": 22}]


def test_a_title_above_columns_of_text(sheet):
    assert sheet([["People"], ["name", "city"], ["Al", "Oslo"]]).to_list() == [("Al", "Oslo")]


def test_a_last_row_that_adds_up_the_others(sheet):
    rows = [["who", "n"], ["Al", 0.1], ["Bo", 0.2], ["Total", 0.3]]
    with pytest.raises(relix.RelixError, match=r"row 4: it adds up those above it\. .* footer: 1"):
        sheet(rows)
    assert [sheet(rows, name=f"F{footer}", footer=footer).count() for footer in (0, 1)] == [3, 2]


def test_text_keeps_its_nanoseconds_and_its_months(sheet):
    rows = [["at", "span"], ["2024-01-01 10:00:00.123456789", "P1M"], [date(2024, 1, 2), timedelta(hours=1)]]
    found = sheet(rows, schema={"at": "TIMESTAMP", "span": "DURATION"}).to_list()
    assert list(map(str, found)) == [
        "(at=2024-01-01T10:00:00.123456789Z, span=P1M)",
        "(at=2024-01-02T00:00:00Z, span=PT1H)",
    ]


def test_a_header_of_two_rows_is_not_guessed(sheet):
    rows = [["Item", "Size"], ["id", "width", "height"], [1, 2, 3]]
    with pytest.raises(relix.RelixError, match="skip: 0 or skip: 1"):
        sheet(rows)
    assert sheet(rows, skip=1).to_list() == [(1, 2, 3)]


def test_names(sheet):
    assert list(sheet([[None, 2023, 2024.5], ["a", 1, 2]]).schema().names) == ["column1", "2023", "2024.5"]
    assert sheet([[1, "x"]], name="A", header=False, columns=["n", "s"]).to_list() == [(1, "x")]
    assert sheet([[1, "x"]], name="B", header=False, schema={"n": "NUMBER"}).to_list() == [(1,)]
    assert sheet([["n", "s"]], name="C").to_list() == []
    with pytest.raises(relix.RelixError, match="two columns called 'a'"):
        sheet([["a", "A"], [1, 2]], name="D")


def test_several_workbooks(folder):
    write_xlsx(folder.path / "a.xlsx", {"S": [["n", "s"], [1, "x"]]})
    write_xlsx(folder.path / "b.xlsx", {"S": [["Late"], [], ["extra", "N"], [True, 2.5]]})
    with pytest.raises(relix.RelixError, match="union_by_name"):
        folder.session.read_excel("*.xlsx")
    found = folder.session.read_excel("*.xlsx", union_by_name=True)
    assert found.to_list() == [(1, "x", None), (Decimal("2.5"), None, True)]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: whole[: len(whole) // 2], "damaged, cut short or no workbook"),
        (lambda whole: b"", "it is empty"),
        (lambda whole: b"id,name\n1,x\n", "read it with read_csv"),
        (lambda whole: b"<html><table>", "it is HTML or XML"),
    ],
)
def test_a_file_that_is_no_workbook(folder, sheet, damage, message):
    found = sheet(BODY, schema={"id": "NUMBER"})
    folder.write("T.xlsx", damage((folder.path / "T.xlsx").read_bytes()))
    with pytest.raises(relix.QueryExecutionError, match=message):
        found.to_list()


def test_a_changed_workbook_is_read_again(folder, sheet):
    found = sheet(BODY)
    assert found.count() == 2
    write_xlsx(folder.path / "T.xlsx", {"Data": BODY[:2]})
    assert found.count() == 1


def test_a_declaration_renders_and_parses_back(folder, sheet):
    sheet(BODY, sheet=1, footer=1)
    folder.session.define('source ByName from excel("T.xlsx") { sheet: "Data" }; source Bare from excel("T.xlsx");')
    with relix.open(base_dir=folder.path) as again:
        again.define(folder.session.definitions())
        assert again.definitions() == folder.session.definitions()
        assert [again.relation(name).count() for name in ("T", "ByName", "Bare")] == [1, 2, 2]


def test_what_write_xlsx_wrote_reads_back(folder):
    rows = [{"n": Decimal("1.25"), "s": "=1+1", "day": date(2024, 1, 31), "ok": True}, {"n": 2, "s": "007"}]
    written = folder.session.table("W", [dict.fromkeys(rows[0]) | row for row in rows])
    written.write_xlsx(folder.path / "out.xlsx")
    assert folder.session.read_excel("out.xlsx").to_list() == written.to_list()
