"""The check for optional dependencies, which a plain install lacks."""

from __future__ import annotations

from importlib.util import find_spec

from relix.errors import EnvironmentFault


def require_solvers(operator: str) -> None:
    if find_spec("ortools") is None:
        raise EnvironmentFault(f"{operator} needs OR-Tools: pip install 'relix-sql[solvers]'")
