"""The host process: forks, stopping, temporary folders and bounded caches. Nothing here knows of queries."""
