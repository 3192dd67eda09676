"""Fitting a bundled case to a linker that takes only a part of it."""
