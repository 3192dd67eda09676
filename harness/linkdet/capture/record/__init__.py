"""Seeing each call of a linker, in a case's own links or anywhere in a build."""
