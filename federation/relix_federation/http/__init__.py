"""HTTP sources and downloads: a declared request or a URL in, a table of JSON records or a cached file out."""
