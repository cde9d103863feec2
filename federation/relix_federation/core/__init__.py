"""The contracts that connectors, writers and file readers meet, and the registry of backends."""
