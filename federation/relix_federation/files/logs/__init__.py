"""The access logs of web servers."""
