"""A folder of cases that is being filled. A case appears in it whole, or not at all."""

import itertools
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import tomli_w

from linkdet.capture.freeze import ROOT, Frozen
from linkdet.capture.store import Store
from linkdet.command import response
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import free_path
from linkdet.system.text import one_line

# Well below what the kernel allows for arguments and environment together.
MAX_LINE = 100_000
_RESPONSE_FILE = "link.rsp"
_LLD_KINDS = {"coff": "lld-link", "macho": "ld64.lld", "wasm": "wasm-ld"}
# TOML holds only Unicode, and `run` would replace the placeholders.
_NOT_FOR_TOML = re.compile("[\ud800-\udfff]|{case}|{emulation}")


class Shelf:
    def __init__(self, folder: Path) -> None:
        if (folder / "test.toml").exists():
            raise LinkdetError(f"{folder} is a case itself: give --out a folder for cases")
        if folder.exists() and not folder.is_dir():
            raise LinkdetError(f"{folder} is a file: give --out a folder for cases")
        self.folder = folder
        self.store = Store()
        self._numbers = itertools.count()

    def __enter__(self) -> "Shelf":
        self._is_new = not self.folder.exists()
        self.folder.mkdir(parents=True, exist_ok=True)
        for inputs in self.folder.glob(f"[!.]*/{ROOT}"):
            if inputs.with_name("test.toml").exists():
                self.store.adopt(inputs)
        self._drafts = Path(tempfile.mkdtemp(prefix=".linkdet-", dir=self.folder)).absolute()
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._drafts, ignore_errors=True)
        if self._is_new and self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def draft(self) -> Path:
        """Return a new folder, which is deleted at the end unless it is published."""
        folder = self._drafts / str(next(self._numbers))
        folder.mkdir()
        return folder

    def publish(self, draft: Path, name: str, frozen: Frozen, kind: str, description: str) -> Path:
        """Make a case of the link frozen into `draft`. No existing case is replaced."""
        if _NOT_FOR_TOML.search(" ".join([frozen.cwd, *frozen.env.values()])):
            raise LinkdetError("its directory or environment is not UTF-8, or holds a placeholder")
        keys = {
            "description": one_line(description),
            "captured_from": _LLD_KINDS.get(frozen.format, kind) if kind == "lld" else kind,
            "format": frozen.format,
            "machine": frozen.machine,
            "cwd": frozen.cwd,
            "link": link_line(frozen, draft),
            # Real links, with LTO above all, can take far longer than the default.
            "timeout": 600,
            "env": frozen.env,
        }
        with (draft / "test.toml").open("wb") as file:
            tomli_w.dump({key: value for key, value in keys.items() if value}, file)
        stem = re.sub(r"[^\w.+-]", "_", name, flags=re.A).lstrip(".-")[:100] or "link"
        return draft.rename(free_path(self.folder, stem))


def link_line(frozen: Frozen, draft: Path) -> str:
    line = shlex.join(frozen.args)
    if len(line) <= MAX_LINE and not _NOT_FOR_TOML.search(line):
        return line
    text = response.join(frozen.args, windows=frozen.format == "coff")
    (draft / _RESPONSE_FILE).write_bytes(os.fsencode(text))
    return "@" + os.path.relpath(_RESPONSE_FILE, frozen.cwd)
