import json
from pathlib import Path

import openpyxl
import pytest

TALLY = "aisle\tlast\nnorth\t9.5\nsouth\t\n"
ODD = """π 'a,"b"|\\\\\\n' → s, 0.12345678901234567890 → n, DATE '2024-03-01' → d, [1, 2] → a, NULL → z (UNIT)"""
NATURALS = 'source N from generator { name: "Naturals" };'


@pytest.mark.parametrize(
    "arguments", ["tally.relix", "run -- tally.relix", "-qo TSV run tally.relix", "--null= -D a=run tally.relix"]
)
def test_a_pipe_gets_the_last_query_as_tsv(relix, arguments):
    assert relix(*arguments.split()) == (0, TALLY, "")


def test_paths_start_beside_the_script(relix, script):
    Path("deep").mkdir()
    assert relix("-C", "deep", "../tally.relix").out == TALLY


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_a_script_may_have_any_line_ends(relix, end):
    assert relix(input="-- a note\nT := csv[a\n1];\nquery T;".replace("\n", end)) == (0, "a\n1\n", "")


def test_tables_show_every_query_and_no_control_character(relix, script, snapshot):
    shown = relix("-o", "table", script).out
    assert shown == snapshot
    assert shown == relix("--exec", script).out
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("csv", 's,n,d,a,z\n"a,""b""|\\\n",0.1234567890123456789,2024-03-01,"[1, 2]",\n'),
        ("tsv", 's\tn\td\ta\tz\na,"b"|\\\\\\n\t0.1234567890123456789\t2024-03-01\t[1, 2]\t\n'),
        ("ndjson", '{"s":"a,\\"b\\"|\\\\\\n","n":0.1234567890123456789,"d":"2024-03-01","a":[1,2],"z":null}\n'),
        (
            "markdown",
            "### <expression 1>\n\n| s | n | d | a | z |\n| --- | --- | --- | --- | --- |\n"
            '| a,"b"\\|\\  | 0.1234567890123456789 | 2024-03-01 | [1, 2] |  |\n\n',
        ),
    ],
)
def test_formats(relix, format, expected):
    assert relix("-o", format, "-e", ODD) == (0, expected, "")


def test_options_of_the_output(relix, script, monkeypatch):
    assert relix("-f", "json", script).out == '[\n  {"aisle":"north","last":9.5},\n  {"aisle":"south","last":null}\n]\n'
    assert relix("-o", "json", "-e", "EMPTY").out == "[]\n"
    assert relix("-o", "csv", "-e", "π NULL → a (UNIT)").out == 'a\n""\n'
    assert relix("--no-header", "--null", "\\N", script).out == "north\t9.5\nsouth\t\\N\n"
    assert relix("--query", "<expression 1>", script).out == "t\na\\tb\x1b[2J\n"
    monkeypatch.setenv("RELIX_OUTPUT", "ndjson")
    labels = [json.loads(line)["_query"] for line in relix("--all", script).out.splitlines()]
    assert labels == ["<expression 1>", "Tally", "Tally"]


def test_inputs_and_arguments(relix):
    query = "π aisle, who (σ load > $least ∧ who ≠ $who (B ⋈ W))"
    given = ("-i", "B=bins.csv", "-i", "W=ndjson:-", "-a", "least=9.25", "-a", "who=x", "-e", query)
    assert relix(*given, input='{"aisle": "north", "who": "Ann"}\n') == (0, "aisle\twho\nnorth\tAnn\n", "")
    typed = ("-i", "T=tsv:-", "--schema", "T={ a: STRING }", "-a", "a=007", "-e", "V := { σ a = $a (T) };", "-e", "V")
    assert relix(*typed, input="a\tb\n007\t1\n7\t2\n").out == "a\n007\n"


def test_an_input_takes_options_and_may_be_a_workbook(relix):
    given = ("-i", "T=tsv:-", "--options", 'T=footer: 1, rejects: "bad.csv"', "-e", "T")
    assert relix(*given, input="a\tb\n1\t2\n3\t4\t5\nend\n").out == "a\tb\n1\t2\n"
    assert Path("bad.csv").read_text().count("\n") == 2
    book = openpyxl.Workbook()
    book.create_sheet("Second").append(["n"])
    book["Second"].append([0.1])
    book.save("b.xlsx")
    assert relix("-i", "B=b.xlsx", "--options", "B={ sheet: 2 }", "-e", "B") == (0, "n\n0.1\n", "")
    assert "did you mean 'sheet'" in relix("-i", "B=b.xlsx", "--options", "B=shet: 2", "-e", "B").err


def test_bad_data_in_a_pipe_is_placed(relix):
    assert "<pipe>, line 2" in relix("-i", "S=csv:-", "-e", "S", input="a,n\n1,2,3\n").err


def test_placeholders_come_from_the_line_then_the_profile_then_the_environment(relix, monkeypatch):
    Path(".relix-env.json").write_text('{"development": {"HI": "${BASE}1"}, "prod": {"HI": 3}, "bare": {}}')
    monkeypatch.setenv("BASE", "1")
    monkeypatch.setenv("HI", "5")

    def count(*options, env="env;"):
        text = env + 'source R from generator { name: "Range", lo: "1", hi: "${HI}" }; query { γ COUNT(*) (R) };'
        return int(relix("--no-header", *options, input=text).out)

    found = count(), count(env=""), count(env='env using "prod";'), count("--env", "bare", env='env using "prod";')
    assert (*found, count("-D", "HI=2")) == (11, 5, 3, 5, 2)
    assert relix("-P", "stage", "-e", "UNIT").code == 2
    assert relix("env") == (0, "profile\tvariable\nbare\t\ndevelopment\tHI\nprod\tHI\n", "")


def test_the_clock_can_be_fixed(relix):
    assert relix("--now", "2025-01-05T10:00:00+01:00", "-e", "π NOW() → t (UNIT)").out == "t\n2025-01-05T09:00:00Z\n"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["-e", "UNIT", "-e", "query { σ (UNIT) };"], 3, "-e#2:1:"),
        (["-e", "T := csv[amount\n1]; query { π amout (T) };"], 3, "did you mean 'amount'?"),
        (["-i", "B=bins.csv", "-e", "σ load = $n (B)"], 3, "$n has no value"),
        (["-i", "B=bins.csv", "-a", "n=x", "-e", "σ load = $n (B)"], 3, "which 'x' is not"),
        (["-e", 'source G from json("${NOT_SET}"); query G;'], 3, "${NOT_SET}"),
        (["-e", NATURALS, "-e", "τ n (N)"], 3, "relix: "),
        (["-e", 'source G from csv("\x1b.csv") { schema: { n: NUMBER } }; query G;'], 4, "relix: source 'G'"),
        (["--max-materialized-rows", "1", "tally.relix"], 4, "relix: "),
        (["--timeout", "50ms", "-e", NATURALS, "-e", "λ 1 (σ Len(CStr(n)) > 30 (N))"], 4, "timeout"),
        (["--timeout", "soon", "tally.relix"], 2, "such as 500ms"),
        (["--max-fixpoint-rounds", "0", "tally.relix"], 2, "relix: "),
        (["missing.relix"], 2, "cannot read the script missing.relix"),
        (["expain", "tally.relix"], 2, "did you mean 'explain'?"),
        (["bins.csv"], 2, "-i T=bins.csv -e T"),
        (["old bins.csv"], 2, "-i T='old bins.csv' -e T"),
        (["B=bins.csv"], 2, "-i B=bins.csv -e B"),
        (["env"], 2, "there is no env file .relix-env.json"),
        (["--query", "Taly", "tally.relix"], 2, "did you mean 'Tally'?"),
        (["--all", "tally.relix"], 2, "--all needs"),
        (["-i", "A=-", "-e", "A"], 2, "say what format"),
        (["-i", "A=csv:-"], 2, "both an input and the script"),
        (["-i", "A=a.csv", "-i", "a=b.csv", "-e", "A"], 2, "bound twice"),
        (["--schema", "A={ a: DATE }", "-e", "A"], 2, "no -i binds"),
        (["--nope"], 2, "--nope"),
    ],
)
def test_a_fault_is_a_message_and_an_exit_code(relix, arguments, code, message):
    done = relix(*arguments)
    assert (done.code, done.out) == (code, "")
    assert message in done.err
    assert "Traceback" not in done.err
    assert "\x1b" not in done.err


def test_a_server_that_is_gone_is_the_environments_fault(relix, tmp_path):
    url = f"postgresql:///shop?host={tmp_path}"
    done = relix("-e", f'connection c from database {{ url: "{url}" }};', "-e", "c.t")
    assert (done.code, "connection 'c'" in done.err) == (5, True)


def test_rows_can_be_a_failure(relix, script):
    assert relix("--fail-rows", script) == (1, TALLY, "")
    assert [relix(flag, "-e", "EMPTY").code for flag in ("--fail-empty", "--fail-rows")] == [1, 0]


@pytest.mark.parametrize("options", [(), ("-o", "table"), ("-o", "json"), ("--explain",)])
@pytest.mark.parametrize("queries", [("UNIT", "EMPTY"), ("EMPTY", "UNIT")])
def test_every_query_counts_for_the_exit_code(relix, options, queries):
    script = "".join(f"query {{ π 1 → n ({each}) }};" for each in queries)
    assert [relix(flag, *options, "-e", script).code for flag in ("--fail-rows", "--fail-empty")] == [1, 0]


@pytest.mark.filterwarnings("error")
def test_a_warning_is_printed_once(relix):
    assert relix("-e", "TOP 1 n (π 1 → n (UNIT))").err.count("TOP keeps the smallest") == 1


def test_check_reports_every_fault(relix, script):
    assert relix("check", script) == (0, "", "")
    done = relix("check", input="query Nope;\nquery { σ };")
    assert (done.code, [line[:10] for line in done.err.splitlines()]) == (3, ["<stdin>:1:", "<stdin>:2:"])
    (found,) = json.loads(relix("check", "--json", "-e", "Nope").out)["diagnostics"]
    assert (found["file"], found["line"], found["column"], found["severity"]) == ("-e", 1, 1, "error")


@pytest.mark.parametrize("command", ["--explain", "explain", "optimize --report", "optimize"])
def test_reports_read_no_rows(relix, command, snapshot):
    Path("bins.csv").unlink()
    done = relix(*command.split(), "tally.relix")
    assert (done.code, done.out) == (0, snapshot)


def test_a_plan_is_measured_or_drawn(relix, script):
    one = ("explain", script, "--query", "Tally")
    measured = relix(*one, "--analyze").out
    assert "2 rows" in next(line for line in measured.splitlines() if "Scan Bins" in line)
    assert len(relix("repl", script, input=":analyze Tally").out.splitlines()) == len(measured.splitlines())
    assert json.loads(relix(*one, "--analyze", "--json").out)["plan"]["actualRows"] == 2
    assert relix(*one, "--analyze", "--svg", "plan.svg") == (0, "", "")
    assert "2 rows" in Path("plan.svg").read_text()
    assert "--query NAME" in relix("explain", script, "--svg", "plan.svg").err
    assert relix(*one, "--svg", "plan.png").code == 2


def test_views_combine(relix, script):
    parts = [relix(*words, script).out for words in (["ir"], ["optimize", "--report"], ["--exec"])]
    assert relix("--exec", "--optimize", "--ir", script).out == "".join(parts)
    assert relix("--exec", "--ir", "-f", "tsv", script).out == TALLY


def test_the_rewritten_script_runs(relix, script):
    assert relix(input=relix("optimize", script).out).out == TALLY


def test_json_reports(relix, script):
    plans = [json.loads(line) for line in relix("explain", "--json", script).out.splitlines()]
    assert [each["query"] for each in plans] == ["<expression 1>", "Tally"]
    assert relix("bundle", script).out == relix("--bundle", script).out
    tally = json.loads(relix("bundle", script).out)["queries"][1]
    assert tally["optimizations"][0]["code"] == tally["events"][0]["code"] == "INLINE-001"
    assert tally["logicalPlan"] and tally["physicalPlan"]
    faulty = relix("bundle", "-e", "Nope")
    assert (faulty.code, len(json.loads(faulty.out)["diagnostics"])) == (3, 1)


def test_events(relix, script):
    events = relix("trace", "--query", "tally", script).out
    assert "[EXECUTE ]  bins  SCAN  scanned 2 rows" in events
    assert "Tally  ROWS  query delivered 2 rows" in events.splitlines()[-1]
    beside = relix("--trace", script)
    assert relix("--trace=events.txt", script) == (0, beside.out, "")
    assert len(beside.err.splitlines()) == len(Path("events.txt").read_text().splitlines()) == len(events.splitlines())


def test_provenance(relix, snapshot):
    given = ("-i", "B=bins.csv", "-e", "π 1 → one (B)")
    assert json.loads(relix("provenance", *given).out)["tuples"] == [{"row": {"one": 1}, "provenance": "2"}]
    assert (
        relix("--provenance", *given).out + relix("provenance", "-otable", "--semiring", "lineage", *given).out
        == snapshot
    )


def test_fmt_keeps_comments_and_is_stable(relix):
    file = Path("a.relix")
    file.write_text('-- top\n\n\nprivate V:={SELECT a="--x" /* in */\n(R)}; -- after\nquery V;query V;\n\n/* end */')
    tidy = '-- top\n\n/* in */\nprivate V := { σ a = "--x" (R) }; -- after\nquery V;\nquery V;\n\n/* end */\n'
    assert relix("fmt", file) == (0, tidy, "")
    assert relix("fmt", "--check", file) == (1, "a.relix\n", "")
    assert relix("fmt", "-w", file) == relix("fmt", "--check", file) == (0, "", "")
    assert file.read_text() == tidy
    assert "SELECT a" in relix("fmt", "--keywords", file).out


def test_help_and_version(relix):
    assert relix("-V") == relix("version")
    assert relix("version").out.startswith("relix 0.")
    assert "provenance" in relix("-h").out
    assert {"mongodb\trelix", "gedcom\trelix"} <= set(relix("connectors").out.splitlines())
    assert relix("help", "run") == relix("run", "--help")
    assert "relix.columns" in relix("help", "catalog").out


def test_the_shell_keeps_declarations_and_outlives_faults(relix, snapshot):
    typed = [
        *("North := {", '  σ aisle = "north" (Bins)', "};", "π load (", "North)", "Nope", "σ σ σ"),
        *(":schema North", ":def north", ":def relix.cycles", ":opt North", ":explain North", ":tree North"),
        *(":impact Bins", ":unused", ":find load", ":why North", ":shema", ":quit", "Bins"),
    ]
    done = relix("repl", "tally.relix", input="\n".join(typed))
    assert (done.code, done.out + done.err) == (0, snapshot)
