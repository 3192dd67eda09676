"""Split DWARF leaves the line tables in the program, and moves its inlined functions elsewhere.

If those are not found, llvm-symbolizer says nothing, and gives inlined code to its caller.
"""

import os
from pathlib import Path
from typing import NamedTuple

from linkdet.binary.blob import Malformed, opened
from linkdet.binary.elf import ElfFile
from linkdet.binary.unpack import unpacked_section


class SplitFile(NamedTuple):
    path: str
    # Tells the file from one that is left from another build.
    id: bytes

    def is_found(self, module: str) -> bool:
        """Look where llvm-symbolizer does: in the module's package, or else at the path."""
        if os.path.isfile(package := f"{module}.dwp"):
            return self._is_in(package, b".debug_cu_index")
        return os.path.isabs(self.path) and self._is_in(self.path, b".debug_info.dwo")

    def _is_in(self, path: str, section: bytes) -> bool:
        if not os.path.isfile(path):
            return False
        try:
            with opened(Path(path)) as blob:
                elf = ElfFile(blob)
                # Each type may have a section of its own.
                named = (index for index, name in enumerate(elf.names()) if name == section)
                return any(self.id in unpacked_section(elf, index)[:] for index in named)
        except (Malformed, OSError):
            return False
