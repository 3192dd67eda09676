"""Measurements. Each module has `run(folder)`, which prints its figures."""
