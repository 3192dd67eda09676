"""Checks that a linker writes the same bytes every time, or shows where, when and why not."""

from linkdet.system.version import VERSION

__version__ = VERSION
