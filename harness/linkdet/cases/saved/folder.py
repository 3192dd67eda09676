"""A folder of cases that is being filled. A case appears in it whole, or not at all."""

import contextlib
import itertools
import re
from pathlib import Path
from typing import Any

from linkdet.capture.freeze import ROOT, Frozen
from linkdet.capture.freeze.store import Store
from linkdet.cases.spec_file import SPEC_NAME, write_frozen
from linkdet.system import owned
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import numbered
from linkdet.system.text import one_line

_LLD_KINDS = {"coff": "lld-link", "macho": "ld64.lld", "wasm": "wasm-ld"}
# Real links, with LTO above all, can take far longer than the default.
_TIMEOUT = 600


class CaseFolder:
    def __init__(self, folder: Path) -> None:
        if (folder / SPEC_NAME).exists():
            raise LinkdetError(f"{folder} is a case itself: give --out a folder for cases")
        if folder.exists() and not folder.is_dir():
            raise LinkdetError(f"{folder} is a file: give --out a folder for cases")
        self.folder = folder
        self.store = Store()
        self._numbers = itertools.count()

    def __enter__(self) -> "CaseFolder":
        for inputs in self.folder.glob(f"[!.]*/{ROOT}"):
            if inputs.with_name(SPEC_NAME).exists():
                self.store.adopt(inputs)
        self._stack = contextlib.ExitStack()
        if not self.folder.exists():
            self._stack.callback(owned.remove_if_empty, self.folder)
        self._drafts = self._stack.enter_context(owned.drafting(self.folder))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def draft(self) -> Path:
        """Return a new folder, which is deleted at the end unless it is published."""
        folder = self._drafts / str(next(self._numbers))
        folder.mkdir()
        return folder

    def publish(
        self, draft: Path, name: str, frozen: Frozen, kind: str, description: str, **keys: Any
    ) -> Path:
        """Make a case of the link frozen into `draft`. `keys` are further keys of test.toml."""
        own = {
            "description": one_line(description),
            "captured_from": _LLD_KINDS.get(frozen.format, kind) if kind == "lld" else kind,
            "timeout": _TIMEOUT,
        }
        write_frozen(draft, frozen, **own | keys)
        return self.add(draft, name)

    def add(self, draft: Path, name: str) -> Path:
        """Put a finished draft in its place. No existing case is replaced."""
        stem = re.sub(r"[^\w.+-]", "_", name, flags=re.A).lstrip(".-")[:100] or "link"
        return owned.add_folder(draft, self.folder, numbered(stem), removable=False)
