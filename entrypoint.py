"""Starts the CLI from a checkout or from the image."""

import sys

from linkdet.cli import guarded, main


def start() -> int:
    from linkdet.github.sandbox import loader

    loader.set_up()
    return main()


sys.exit(guarded(start))
