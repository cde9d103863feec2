"""A process that solves MIPs with scipy's HiGHS, which cannot be interrupted and may print. It is run by its path.

Each pickled request on standard input gets a pickled answer on standard output.
"""

from __future__ import annotations

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

from scipy.optimize import milp


def _answer(request: dict[str, Any], answers: BinaryIO) -> None:
    try:
        found = milp(**request)
        pickle.dump((found.status, found.x, found.mip_dual_bound), answers)
        answers.flush()
    except BaseException:
        os._exit(1)


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    # This thread goes on reading, so the process ends with its parent even in the middle of a solve.
    solving = ThreadPoolExecutor(1)
    try:
        while True:
            solving.submit(_answer, pickle.load(sys.stdin.buffer), answers)
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
