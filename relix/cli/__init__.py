"""The relix command: arguments, scripts and input files in; rows, reports and an exit code out."""
