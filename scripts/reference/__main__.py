"""`make docs` runs this."""

import sys

from . import ROOT, current_files
from .tables import UNDESCRIBED

files = current_files()
for path, text in files.items():
    if not path.exists() or path.read_text("utf-8") != text:
        path.write_text(text, "utf-8")
        print(f"wrote {path.relative_to(ROOT)}")
if lacking := [path.name for path, text in files.items() if UNDESCRIBED in text]:
    sys.exit(f"replace {UNDESCRIBED} in {', '.join(lacking)} with a meaning, and run this again")
