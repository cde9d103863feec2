"""Web server access logs: a file and a format string in, typed columns out."""
