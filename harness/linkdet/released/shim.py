"""`linkdet.capture.shim`: a folder of programs, named like linkers, that hand each call to Python.

A shim starts without site-packages, so its handler may import only the standard library.
"""

import importlib
import json
import os
import shlex
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

# A driver silently falls back to the system's linker if the name that it wants is missing.
LINKER_NAMES = (
    *("ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold", "ld.wild", "ld.qld"),
    *("lld-link", "ld64.lld", "wasm-ld"),
)


class Call(NamedTuple):
    name: str
    args: list[str]
    cwd: str
    env: dict[str, str]


def install(folder: str, names: Iterable[str], handler: str, settings: dict[str, Any]) -> None:
    """Fill `folder` with shims that exit with `handle(call, settings)` of the module `handler`."""
    os.makedirs(folder, exist_ok=True)
    settings_path = os.path.join(folder, "shim.json")
    with open(settings_path, "w") as file:
        json.dump({"handler": handler, "settings": settings}, file)
    packages = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    start = "import sys; sys.path.append(sys.argv[1]); import linkdet.released.shim as s; s.main()"
    command = shlex.join([sys.executable, "-I", "-S", "-c", start, packages, settings_path])
    for name in names:
        path = os.path.join(folder, name)
        with open(path, "w") as file:
            file.write(f'#!/bin/sh\nexec {command} {shlex.quote(name)} "$@"\n')
        os.chmod(path, 0o755)


def main() -> None:
    settings_path, name, *args = sys.argv[2:]
    with open(settings_path) as file:
        stored = json.load(file)
    call = Call(name, args, os.getcwd(), dict(os.environ))
    sys.exit(importlib.import_module(stored["handler"]).handle(call, stored["settings"]))
