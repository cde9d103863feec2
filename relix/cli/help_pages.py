"""The layout of `--help`: commands and options under headings, the everyday ones first."""

from __future__ import annotations

import click

_COMMANDS = {
    "Run queries": ("run", "repl", "diff"),
    "Work on a script": ("check", "fmt", "optimize"),
    "See how a query runs": ("explain", "trace", "ir", "bundle"),
    "See where a result comes from": ("contributors", "why-not", "lineage", "provenance"),
}
_OTHER_COMMANDS = "Learn and set up"
# An option that is not listed is the command's own, and comes first.
_OPTIONS = {
    "The query": "-e --sql --query -a",
    "Its data": "-i --schema --options --catalog -D -P --remote",
    "Printing the rows": "-o --no-header --null --formulas --color --all --line-buffered --fail-empty --fail-rows",
    "Writing the rows instead": "--into --mode --keys --partition-by --where --allow-delete-all --evolve",
    "Reports in place of the rows": "--ir --optimize --explain --bundle --provenance --semiring --weight --exec",
    "Limits": "--timeout --max-fixpoint-rounds --max-materialized-rows --max-processed-rows --sandbox",
    "General": "--now --spark --trace -q -v -C -h --help",
}
# Other commands give these another job, among their own options.
_ONLY_FOR_RUN = {"-o", "--keys", "--where", "--semiring", "--weight"}


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        places = {flag: title for title, flags in _OPTIONS.items() for flag in flags.split()}
        groups: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *_OPTIONS)}
        has_script = any(each.name == "sql" for each in self.params)
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                flags, text = record[0], record[1].removesuffix("  [x>=1]")
                is_own = not has_script or (self.name != "run" and option.opts[0] in _ONLY_FOR_RUN)
                groups["Options" if is_own else places.get(option.opts[0], "Options")].append((flags, text))
        _write_groups(formatter, groups)


class Commands(click.Group):
    command_class = Command

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed = {name for names in _COMMANDS.values() for name in names}
        groups = {**_COMMANDS, _OTHER_COMMANDS: tuple(name for name in self.commands if name not in listed)}
        rows = {
            title: [(f"{name:<12}", self.commands[name].get_short_help_str(200)) for name in names]
            for title, names in groups.items()
        }
        _write_groups(formatter, rows)


def _write_groups(formatter: click.HelpFormatter, groups: dict[str, list[tuple[str, str]]]) -> None:
    for title, rows in groups.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)
