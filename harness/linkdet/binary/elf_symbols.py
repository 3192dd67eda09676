"""ELF symbol tables, read in bulk."""

from collections.abc import Iterator
from operator import itemgetter

from linkdet.binary import elf

# The low four bits of st_info.
NOTYPE, FUNC, SECTION, FILE, TLS = 0, 2, 3, 4, 6


class SymbolTable:
    """The table in the section with this index. Index 0 gives an empty one."""

    def __init__(self, file: elf.ElfFile, index: int) -> None:
        self.file, self.index, self.data = file, index, file.data(index)
        self.record = file.record(
            "st_name:I st_info:B st_other:B st_shndx:H~ st_value:Q~ st_size:Q~"
            if file.wide
            else "st_name:I st_value:I~ st_size:I~ st_info:B st_other:B st_shndx:H~"
        )
        wanted = ("st_name", "st_info", "st_shndx", "st_value", "st_size")
        self.fields = itemgetter(*map(self.record.names.index, wanted))
        # The name at an offset.
        self.strings = file.strings(file.sections[index].link if self.data.size else 0)

    def __iter__(self) -> Iterator[tuple[int, int, int, int, int]]:
        """Each symbol's name offset, info, section, value and size, in either class."""
        return map(self.fields, self.record.rows(self.data))

    def defined(self) -> Iterator[bytes]:
        for name, info, section, _, _ in self:
            if section and name and info & 15 != FILE:
                yield self.strings(name)
