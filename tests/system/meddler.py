"""`meddler.py SEED TREE LOG NAMES ARG...`: linkdet, while someone else saves files in TREE.

They appear between its steps, in any folder that exists by then. LOG lists them.
"""

import contextlib
import os
import random
import sys

from linkdet.cli import main
from linkdet.system.owned import DRAFT_PREFIX

seed, tree, log, names, *words = sys.argv[1:]
draw = random.Random(seed)


def meddle(event, _arguments):
    if event == "tempfile.mkdtemp" or (event == "subprocess.Popen" and draw.random() < 0.2):
        folders = sorted(folder for folder, _, _ in os.walk(tree) if DRAFT_PREFIX not in folder)
        for folder in (each for each in folders if draw.random() < 0.3):
            path = os.path.join(folder, draw.choice(names.split()))
            with contextlib.suppress(OSError), open(path, "x") as file, open(log, "a") as listed:
                file.write("# mine\n")
                listed.write(f"{path}\n")


sys.addaudithook(meddle)
sys.exit(main(words))
