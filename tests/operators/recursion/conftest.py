from contextlib import ExitStack

import pytest

import relix


@pytest.fixture
def session(tmp_path):
    """Opens sessions with the options given, and closes them afterwards."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(relix.open(base_dir=tmp_path, env={}, **options))


@pytest.fixture(params=[{}, {"max_fixpoint_rounds": 10**6}], ids=["at-once", "round-by-round"])
def db(request, session):
    """Without a budget most FIX run as one recursive query. With one, every round is counted."""
    return session(**request.param)
