import pytest


@pytest.mark.parametrize("format", ["csv", "tsv"])
def test_text_that_a_spreadsheet_would_run(relix, format):
    def run(text, name, *options):
        return relix("-e", f'π "{text}" → `{name}` (UNIT)', "-o", format, *options)

    for refused in run("=1+1", "a"), run("\\t@SUM(A1)", "a"), run("x", "=a"):
        assert refused.code == 4 and refused.out in ("", "a\n")
        assert "--formulas escape" in refused.err and "--formulas keep" in refused.err
    assert run("=1+1", "=a", "--formulas", "escape").out == "'=a\n'=1+1\n"
    assert run("=1+1", "=a", "--formulas", "keep").out == "=a\n=1+1\n"
    assert run("+1 (555) 0100", "@ann").out == "@ann\n+1 (555) 0100\n"


def test_quote_marks_do_not_hide_a_formula_in_tsv(relix):
    query = 'π "\\"=1+1\\"" → a (UNIT)'
    assert relix("-e", query, "-o", "tsv").code == 4
    assert relix("-e", query, "-o", "csv").out == 'a\n"""=1+1"""\n'


@pytest.mark.parametrize("format", ["table", "markdown", "json", "ndjson"])
def test_other_formats_print_it(relix, format):
    assert "=1+1" in relix("-e", 'π "=1+1" → a (UNIT)', "-o", format).out
