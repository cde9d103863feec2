import pytest


@pytest.fixture
def connected(db, mongodb, mongo_db):
    """A session with the connection `docs`."""
    return db.define(f'connection docs from mongodb {{ uri: "{mongodb}", database: "{mongo_db.name}" }};')


@pytest.fixture
def bind(connected, mongo_db):
    """Stores documents, numbered from 0 in `id`, and declares them as T with that column and those of `heading`."""

    def bind(heading, documents):
        mongo_db.t.insert_many([{"id": number, **document} for number, document in enumerate(documents)])
        return connected.define(f'source T from docs {{ table: "t", schema: {{ id: NUMBER, {heading} }} }};')

    return bind
