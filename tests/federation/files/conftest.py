import pytest

import relix


class Folder:
    """Files in a temporary folder, and a session that starts its paths there."""

    def __init__(self, path, session):
        self.path = path
        self.session = session

    def write(self, name, content):
        (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def declare(self, origin):
        self.session.define(f"source T from {origin};")

    def rows(self, query="T"):
        return [tuple(row) for row in self.session.relation(query).to_list()]

    def heading(self):
        return {column.name: str(column.type) for column in self.session.relation("T").schema().columns}

    def error(self, query="T"):
        with pytest.raises(relix.QueryExecutionError) as raised:
            self.rows(query)
        return str(raised.value)

    def csv(self, content, schema=None, options=None):
        self.write("t.csv", content)
        fields = [part for part in (schema and f"schema: {{ {schema} }}", options) if part]
        self.declare(f'csv("t.csv") {{ {", ".join(fields)} }}')
        return self

    def json(self, content, fields=""):
        self.write("t.json", content)
        self.declare(f'json("t.json") {{ {fields} }}')
        return self


@pytest.fixture
def folder(tmp_path, db):
    return Folder(tmp_path, db)
