"""Turning calls of a linker, however they are made, into links that can be replayed."""
