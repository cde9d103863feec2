"""Runs a command beside a throwaway Postgres and MongoDB: python -m tests.support.servers COMMAND…

The command finds an empty database of each in POSTGRES_URL, and in MONGODB_URI with MONGODB_DATABASE.
"""

import os
import subprocess
import sys

from tests.support.servers.mongodb import fresh_mongo_database, missing_mongodb, running_mongodb
from tests.support.servers.postgres import fresh_database, missing_postgres, running_postgres


def main(command):
    if missing := [message for message in (missing_postgres(), missing_mongodb()) if message]:
        return "\n".join(missing)
    with (
        running_postgres() as postgres,
        fresh_database(postgres) as url,
        running_mongodb() as uri,
        fresh_mongo_database(uri) as database,
    ):
        servers = {"POSTGRES_URL": url, "MONGODB_URI": uri, "MONGODB_DATABASE": database.name}
        return subprocess.run(command, env=os.environ | servers).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
