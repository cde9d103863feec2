"""The logger `relix`: each execution and write at INFO, and each native query and scan at DEBUG."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from relix.algebra.events import Event
from relix.errors import RelixError

LOGGER = logging.getLogger("relix")


def log_event(event: Event) -> None:
    if event.code == "ROWS" or event.stage == "OPTIMIZE":
        return
    level = logging.INFO if event.code == "REJECTS" else logging.DEBUG
    if LOGGER.isEnabledFor(level) and (event.stage == "EXECUTE" or event.code == "PUSHDOWN"):
        seconds = "" if event.seconds is None else f" in {event.seconds:.3f} s"
        LOGGER.log(level, "%s: %s%s", event.target, event.description, seconds)


class Outcome:
    text = "ended"


@contextmanager
def log_work(subject: str, start: str) -> Iterator[Outcome]:
    """Logs that work starts, and how it ends. Only our own errors are quoted, since they hold no secret."""
    LOGGER.info("%s: %s", subject, start)
    started, outcome = time.perf_counter(), Outcome()
    try:
        yield outcome
    except GeneratorExit:
        outcome.text = "closed before its last row"
        raise
    except BaseException as error:
        outcome.text = f"failed with {type(error).__name__}" + f" ({error})" * isinstance(error, RelixError)
        raise
    finally:
        LOGGER.info("%s: %s, after %.2f s", subject, outcome.text, time.perf_counter() - started)
