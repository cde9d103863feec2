"""Object stores: a URL and storage options in; listings, byte ranges, downloads and uploads out, through pyarrow.fs."""
