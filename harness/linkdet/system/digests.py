"""Telling files apart by their content."""

import hashlib
from pathlib import Path

from linkdet.system.mapping import mapped


def file_digest(path: str) -> str:
    with mapped(Path(path)) as content:
        return hashlib.sha256(content).hexdigest()
