"""Processes, folders, TOML files and errors: what any program needs."""
