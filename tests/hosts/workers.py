"""What the workers of the pickling tests import."""

import os


def double(n):
    return 2 * n


def three_rows():
    return [(1,), (2,), (3,)]


def connector(name, options):
    return lambda table, schema: [{"n": int(options["n"])}]


def run(relation, **variables):
    os.environ.update(variables)
    return relation.run()


def join(left, right):
    return left.join(right)
