"""Runs benchmarks: python -m tests.bench [NAME…]"""

import argparse
import importlib

# Each is a module or package here with a `main()`, which raises if an answer is wrong or a limit is passed.
_MODULES = (
    "tpch",
    "tpcds",
    "sources.pushdown",
    "engine.operators",
    "engine.subqueries",
    "sources.loading",
    "engine.planning",
    "engine.growth",
    "sources.federation",
    "sources.network",
    "sources.distant",
    "sources.diffs",
    "sources.documents",
    "engine.local",
    "engine.recursion",
    "engine.graphs",
    "engine.solvers",
    "engine.provenance",
    "engine.startup",
    "sources.contributors",
    "sources.lakes",
    "sources.logs",
    "sources.workbooks",
    "sources.memory",
    "sources.stopping",
    "sources.hosts",
    "sources.spark",
)
BENCHMARKS = {module.rpartition(".")[2]: module for module in _MODULES}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    for name in names:
        importlib.import_module(f"tests.bench.{BENCHMARKS[name]}").main()
        print()


if __name__ == "__main__":
    main()
