"""The MariaDB backend: MySQL's connector, with MariaDB's dialect."""
