"""The env file, and the command's other sources of `${NAME}` values."""

from __future__ import annotations

import json
import os
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import click

from relix.algebra.statements import Env
from relix.cli.options import Settings
from relix.errors import AnalysisError
from relix.execution.catalog.placeholders import Placeholders

ENV_FILE = ".relix-env.json"


def placeholder_values(settings: Settings, env: Env | None, folder: Path) -> Mapping[str, str]:
    """The placeholders' values, by precedence: -D, then the env file's profile, then the process's environment."""
    values = dict(os.environ)
    if env or settings.profile:
        file = folder / ((env.path if env else None) or ENV_FILE)
        for name, text in _profile(file, settings.profile or (env.profile if env else None)).items():
            # One that cannot be filled in has no value, which is an error only for a query that needs it.
            values.pop(name, None)
            with suppress(AnalysisError):
                values[name] = Placeholders(os.environ).fill(text, name)
    return ChainMap(dict(settings.defines), values)


def read_profiles(file: Path) -> dict[str, dict[str, str]] | None:
    """Reads an env file's profiles; None if there is no such file."""
    try:
        profiles = json.loads(file.read_bytes(), parse_int=str, parse_float=str)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise click.UsageError(f"cannot read the env file {file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        place = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise click.UsageError(f"{file}{place}: the env file is not JSON") from None
    if not isinstance(profiles, dict) or not all(map(_is_profile, profiles.values())):
        raise click.UsageError(f'{file} must be like {{"development": {{"NAME": "value"}}}}')
    return profiles


def _is_profile(found: object) -> bool:
    return isinstance(found, dict) and all(isinstance(value, str) for value in found.values())


def _profile(file: Path, name: str | None) -> dict[str, str]:
    profiles = read_profiles(file)
    if profiles is not None and name and name not in profiles:
        raise click.UsageError(f"{file} has no profile '{name}'; it has {', '.join(profiles) or 'none'}")
    return (profiles or {}).get(name or "development", {})
