"""SQL in the command: --sql, files, a pipe and the shell."""

BINS = "-i", "Bins=bins.csv"


def test_sql_reads_inputs_and_arguments(relix):
    sql = "SELECT aisle, round(load, $places) AS n FROM Bins WHERE load > $least AND aisle = $aisle LIMIT $places"
    assert relix(*BINS, "--sql", sql, "-a", "places=1", "-a", "least=9", "-a", "aisle=north") == (
        0,
        "aisle\tn\nnorth\t9.5\n",
        "",
    )


def test_beside_sql_a_script_only_declares(relix):
    done = relix(
        "tally.relix", "--sql", "SELECT count(last) AS n FROM Tally x JOIN Bins USING (aisle)", "-o", "markdown"
    )
    assert (done.code, done.err, done.out.count("| n")) == (0, "", 1)
    assert "Tally" not in done.out


def test_a_file_has_several_queries_and_errors_name_it(relix, tmp_path):
    (tmp_path / "two.sql").write_text(
        "SELECT 1 AS a;\n-- then\nSELECT * FROM Bins x JOIN Bins y USING (aisle) WHERE x.load > 1;\n"
    )
    assert relix(*BINS, "two.sql") == (0, "aisle\tload\tload_1\nnorth\t9.5\t9.5\n", "")
    (tmp_path / "bad.sql").write_text("SELECT laod FROM Bins;\nSELECT 1 FROM Bin;\n")
    done = relix("check", *BINS, "bad.sql")
    assert (done.code, [line.split(": ")[0] for line in done.err.splitlines()]) == (3, ["bad.sql:1:8", "bad.sql:2:15"])
    assert relix("fmt", "two.sql").code == 2


def test_the_other_commands_take_sql(relix):
    assert "Scan Bins" in relix("explain", *BINS, "--sql", "FROM Bins").out
    assert relix(input="-- from a pipe\nselect 42 as n").out == "n\n42\n"


def test_the_shell_tells_sql_from_a_selection(relix):
    typed = "SELECT aisle || ';'\nFROM Bins\nWHERE load > 1;\n"
    typed += "SELECT load > 1 (Bins)\n:algebra SELECT aisle FROM Bins\nvalues (7);\n"
    done = relix("repl", *BINS, input=typed)
    assert (done.err, done.out.count("(1 row)")) == ("", 3)
    assert "north;" in done.out
    assert "π aisle (Bins)" in done.out


def test_a_database_given_as_an_input_gets_its_declaration(relix, tmp_path):
    done = relix("-i", "shop=sqlite:///secret.db", "--sql", "SELECT 1")
    assert done.code == 2 and "secret" not in done.err
    (tmp_path / "shop.db").touch()
    declaration, url = done.err.split("'")[1], f"URL=sqlite:///{tmp_path}/shop.db"
    assert "no table or view 'orders'" in relix("-e", declaration, "-D", url, "--sql", "FROM shop.orders").err
