"""Proves that a linker writes the same bytes every time, or shows where, when and why not."""

from linkdet.released import paths

__version__ = "1.0.0"

paths.install()
