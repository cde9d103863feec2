"""Fuzzes our parsers with new seeds: python -m tests.fuzzing [--seconds N] [TARGET…]"""

import argparse
import random
import sys
import time
import warnings

from relix import RelixWarning
from tests.fuzzing.targets import TARGETS, fault


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzzing")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--seconds", type=float, default=600, help="for each target")
    given, faults = parser.parse_args(), 0
    warnings.simplefilter("ignore", RelixWarning)
    for target in given.targets or TARGETS:
        seed = first = random.randrange(10**9)
        end = time.monotonic() + given.seconds
        while time.monotonic() < end:
            if found := fault(target, seed):
                print(found.encode(errors="backslashreplace").decode(), flush=True)
                faults += 1
            seed += 1
        print(f"{target}: {seed - first} inputs from seed {first}", flush=True)
    sys.exit(f"{faults} faults" if faults else 0)


if __name__ == "__main__":
    main()
