"""A reduced link as a test that a maintainer can commit: flat, from source, with a script."""
