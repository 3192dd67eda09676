"""The digest of all that goes into the image. scripts/build-image runs this with a bare Python."""

import hashlib
import re
from pathlib import Path

LABEL = "linkdet.source"


def source_digest(source: Path, base: str) -> str:
    # .dockerignore leaves out everything but the names that it lists.
    listed = re.findall(r"^!(\S+)", (source / ".dockerignore").read_text(), re.MULTILINE)
    paths = (path for name in listed for path in [source / name, *(source / name).rglob("*")])
    digest = hashlib.sha256(base.encode())
    for name in sorted(path.relative_to(source) for path in paths if path.is_file()):
        if "__pycache__" not in name.parts:
            digest.update(f"\0{name}\0".encode())
            digest.update(hashlib.sha256((source / name).read_bytes()).digest())
    return digest.hexdigest()[:16]


if __name__ == "__main__":
    print(f"{LABEL}={source_digest(Path.cwd(), '')}")
