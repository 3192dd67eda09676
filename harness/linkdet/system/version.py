"""The version of linkdet, and of what it tests."""

VERSION = "1.0.0"
# SUITE goes up with each release that adds a bundled case, a condition or a check. Each of those
# says in which suite it came, so that it turns no project red that has not adopted that suite.
FIRST_SUITE, SUITE = 1, 2
