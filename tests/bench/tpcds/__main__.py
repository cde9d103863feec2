"""Runs a part of TPC-DS, or another scale: python -m tests.bench.tpcds [--scale N] [QUERY…]"""

import argparse

from tests.bench.tpcds import main

parser = argparse.ArgumentParser(prog="python -m tests.bench.tpcds")
parser.add_argument("--scale", type=float, default=1)
parser.add_argument("names", nargs="*", metavar="QUERY", help="such as q06; all by default")
arguments = parser.parse_args()
main(arguments.scale, arguments.names)
