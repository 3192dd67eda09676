"""Starts the CLI from a checkout or from the image."""

import sys

from linkdet.cli import main, print_error
from linkdet.github.sandbox import loader
from linkdet.system.errors import LinkdetError

try:
    loader.set_up()
except LinkdetError as error:
    print_error(str(error))
    sys.exit(2)
sys.exit(main())
