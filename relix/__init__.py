"""Relix: relational algebra over databases and files, with one exact answer wherever it runs."""
