"""Contributors: the source rows behind some result rows, found by taking a `Selection` down through each operator."""
