import pytest

from tests.support.spark_views import spark_database


@pytest.fixture(scope="package")
def cluster(spark, tmp_path_factory):
    """One session for all these tests, since Spark compiles everything anew for each."""
    with spark_database(spark, tmp_path_factory.mktemp("spark")) as database:
        yield database
