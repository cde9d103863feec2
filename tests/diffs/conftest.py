from tests.loads.conftest import dw  # noqa: F401
