"""Starts the CLI from a checkout or from the image."""

import sys

from linkdet.cli import main

sys.exit(main())
