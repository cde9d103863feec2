"""Workbooks: a sheet of an .xlsx, .xls or .ods file in, typed columns out. calamine reads the cells."""
