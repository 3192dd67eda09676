import sys

from linkdet.cli import main

sys.exit(main())
