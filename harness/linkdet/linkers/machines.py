"""Processors, and the GNU emulation names that stand for them."""

import platform
from typing import Literal

Format = Literal["elf", "coff", "mingw", "macho", "wasm"]

HOST = platform.machine()

# The first of each is the one to pass with -m.
EMULATIONS = {
    ("elf", "x86_64"): ("elf_x86_64",),
    ("elf", "aarch64"): ("aarch64linux", "aarch64elf"),
    ("elf", "arm"): ("armelf_linux_eabi", "armelf"),
    ("elf", "riscv64"): ("elf64lriscv",),
    ("elf", "riscv32"): ("elf32lriscv",),
    ("elf", "x32"): ("elf32_x86_64",),
    ("elf", "armeb"): ("armelfb_linux_eabi",),
    ("elf", "i686"): ("elf_i386",),
    ("elf", "loongarch64"): ("elf64loongarch",),
    ("elf", "powerpc64"): ("elf64ppc",),
    ("elf", "powerpc64le"): ("elf64lppc",),
    ("elf", "s390x"): ("elf64_s390",),
    ("mingw", "x86_64"): ("i386pep",),
    ("mingw", "aarch64"): ("arm64pe",),
    ("mingw", "i686"): ("i386pe",),
}
_ALIASES = {"amd64": "x86_64", "arm64": "aarch64", "i386": "i686", "i586": "i686"}


def canonical(machine: str) -> str:
    return _ALIASES.get(machine, machine)
