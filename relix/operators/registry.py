"""The function that runs each in-engine operator."""

from __future__ import annotations

from importlib import import_module

from relix.algebra.operators.in_engine import (
    Closure,
    Cluster,
    Cover,
    Fix,
    FixAll,
    Iterate,
    Optimize,
    Path,
    Provenance,
    Solve,
    Trace,
    Tree,
    Why,
)
from relix.operators.host import Operator


def _on_first_use(module: str, function: str) -> Operator:
    """Most queries use none of these, and some have libraries that are slow to import."""
    return lambda host, plan_node: getattr(import_module(f"relix.operators.{module}"), function)(host, plan_node)


OPERATORS: dict[type, Operator] = {
    Fix: _on_first_use("loops.fix", "fix"),
    FixAll: _on_first_use("loops.fix", "fix_all"),
    Iterate: _on_first_use("loops.iterate", "iterate"),
    Closure: _on_first_use("graphs.closure", "closure"),
    Cluster: _on_first_use("graphs.cluster", "cluster"),
    Path: _on_first_use("graphs.path", "path"),
    Trace: _on_first_use("graphs.trace", "trace"),
    Tree: _on_first_use("tree", "tree"),
    Solve: _on_first_use("solve.operator", "solve"),
    Optimize: _on_first_use("optimize.operator", "optimize"),
    Cover: _on_first_use("cover.operator", "cover"),
    Why: _on_first_use("provenance.why", "why"),
    Provenance: _on_first_use("provenance.why", "provenance"),
}
