"""What DWARF's sections have in common: their numbers, and their units."""

from collections.abc import Iterator

from linkdet.binary.blob import Blob, Malformed

# DW_FORM_string holds its text. DW_FORM_strp and DW_FORM_line_strp point into these sections.
STRING = 0x08
STRING_SECTIONS = {0x0E: b".debug_str", 0x1F: b".debug_line_str"}


class Reader:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def number(self, size: int) -> int:
        self.at += size
        return int.from_bytes(self.data[self.at - size : self.at], "little")

    def leb128(self, *, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 140, 7):
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - (0x80 << shift) if signed and byte & 0x40 else value
        raise Malformed("a number in its debug information has no end")

    def string(self) -> bytes:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start : self.at - 1]


def units(section: Blob) -> Iterator[tuple[int, Blob, int]]:
    """Each unit's offset, what follows its length, and the size of its offsets."""
    start = 0
    while start + 4 <= section.size:
        length, body, word = section.number(start, 4), start + 4, 4
        if length == 0xFFFFFFFF:
            length, body, word = section.number(body, 8), start + 12, 8
        if length:
            yield start, section.window(body, length), word
        start = body + length
