"""The MySQL backend, planning for MariaDB until the server has said which of the two it is."""

from relix_dialects.mysql.dialect import MARIADB
from relix_federation.backends.mysql.backend import connect

__all__ = ["connect", "dialect"]

dialect = MARIADB
