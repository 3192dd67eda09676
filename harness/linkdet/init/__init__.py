"""Adopting linkdet: a configuration and a workflow that pass today, and fail for anything new."""
