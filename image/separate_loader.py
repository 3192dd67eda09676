"""Makes the image's own programs start their loader by a name that no other program uses.

That frees the usual name, such as /lib64/ld-linux-x86-64.so.2, for a linker from outside. It leads
to /opt/ld/ld.so, which the Action replaces: see linkdet/github/sandbox/loader.py.
"""

import platform
import shutil
from pathlib import Path

USUAL = Path(
    {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}[
        platform.machine()
    ]
)
OWN, REPLACEABLE = Path("/opt/ld-image"), Path("/opt/ld/ld.so")
# A program names its loader straight after its headers. A compiler has the name further on too.
HEADERS = 4096


def point(link: Path, target: Path) -> None:
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def use_own_loader(program: Path) -> None:
    usual = bytes(USUAL) + b"\0"
    with program.open("rb") as file:
        start = file.read(HEADERS)
        if not (start.startswith(b"\x7fELF") and usual in start):
            return
        content = start.replace(usual, bytes(OWN).ljust(len(usual), b"\0"), 1) + file.read()
    # A running program cannot be written to, but it can be replaced.
    draft = program.with_name(f"{program.name}.new")
    draft.write_bytes(content)
    # With its old time and size, some storage drivers would leave it out of the layer.
    shutil.copymode(program, draft)
    draft.replace(program)


real = USUAL.resolve()
point(OWN, real)
point(REPLACEABLE, real)
point(USUAL, REPLACEABLE)
# The Action's volume starts as a copy of this folder, and its user may be anyone.
REPLACEABLE.parent.chmod(0o777)
# The loader is also an input of links, and there it has to match the image's libc.
script = real.with_name("libc.so")
script.write_text(script.read_text().replace(f" {USUAL} ", f" {real} "))
for path in sorted(Path("/usr").rglob("*")):
    if not path.is_symlink() and path.is_file() and path.stat().st_mode & 0o100:
        use_own_loader(path)
