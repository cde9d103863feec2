"""LOAD DATA LOCAL from memory. The server parses it in about half the time that an INSERT takes.

PyMySQL's own way sends whichever file the server asks for, so that stays off, and the packets are written here.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from relix_federation.core.writing.target_columns import TargetColumn

# The protocol's capability to send local files, and its command for a query.
LOCAL_FILES, _COM_QUERY = 1 << 7, 3
_PACKET_BYTES = 256 << 10
_FORMAT = r"CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' ENCLOSED BY '''' ESCAPED BY '\\' LINES TERMINATED BY '\n'"


def can_load(connection: Any, columns: Iterable[TargetColumn]) -> bool:
    """Whether the driver can, and these columns take a literal's text as they take the literal."""
    has_packets = hasattr(connection, "write_packet") and connection.client_flag & LOCAL_FILES
    return bool(has_packets) and not any(c.kind == "binary" or c.native.startswith(("bit", "year")) for c in columns)


def load_data(connection: Any, table: str, names: str, lines: bytes) -> int | None:
    """Loads rows of literals. Gives their number; or None after a warning, which is all that a bad row draws."""
    from pymysql.protocol import OKPacketWrapper

    connection._execute_command(_COM_QUERY, f"LOAD DATA LOCAL INFILE 'rows' INTO TABLE {table} {_FORMAT} ({names})")
    if not connection._read_packet().is_load_local_packet():
        return None
    for start in range(0, len(lines), _PACKET_BYTES):
        connection.write_packet(lines[start : start + _PACKET_BYTES])
    connection.write_packet(b"")
    done = OKPacketWrapper(connection._read_packet())
    return None if done.warning_count else int(done.affected_rows)
