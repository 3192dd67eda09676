"""An old output in the way. Most are all 0xff: a real one has zeros just where padding goes."""

import contextlib
import os
from pathlib import Path

from linkdet.binary import elf
from linkdet.binary.blob import Malformed, Span, opened
from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

_SAME_SIZE, _EARLIER = "same size", "earlier"
OF_THE_RIGHT_SIZE = (_SAME_SIZE, _EARLIER)
_QUARTERS = {"longer": 5, "shorter": 3, _SAME_SIZE: 4, _EARLIER: 4}
_DESCRIPTIONS = {_SAME_SIZE: "an old output of the same size", _EARLIER: "a real earlier output"}
# Larger writes ask for larger blocks of memory, which a virtual machine can be slow to supply.
_FILL = b"\xff" * (1 << 16)
# What is kept of a file that is not ELF, and of a note.
HEADER_BYTES, _NOTE_HEADER_BYTES = 64, 16
_PROGBITS = 1


class StaleOutput(Condition):
    name = "stale-output"
    newer_values = (_SAME_SIZE, _EARLIER)

    def values(self, profile: Profile) -> list[str]:
        return list(_QUARTERS)

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.stale_quarters = _QUARTERS[value]
        launch.stale_is_real = value in OF_THE_RIGHT_SIZE
        launch.stale_has_frame = value == _SAME_SIZE

    def describe(self, value: str) -> str:
        return _DESCRIPTIONS.get(value, f"a {value} old output")


def stale_size(size: int, quarters: int) -> int:
    return size * quarters // 4 + (quarters != 4)


def write_stale(path: str, size: int) -> None:
    with open(path, "xb", buffering=0) as file:
        # ext4 takes several times as long to fill a file that grows with each write.
        with contextlib.suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, size)
        while size > 0:
            size -= file.write(memoryview(_FILL)[:size])


def content_spans(path: Path) -> list[Span]:
    """All of an output but its frame: the headers and tables by which it looks up to date."""
    with opened(path) as blob:
        try:
            frame = _frame_of(elf.ElfFile(blob))
        except Malformed:
            frame = [(0, min(HEADER_BYTES, blob.size // 2))]
        spans, done = [], 0
        for start, size in (*sorted(frame), (blob.size, 0)):
            spans += [(done, end)] if (end := min(start, blob.size)) > done else []
            done = max(done, start + size)
        return spans


def _frame_of(file: elf.ElfFile) -> list[tuple[int, int]]:
    """The offset and size of each piece."""
    header = file.header
    return [
        (0, header["e_ehsize"]),
        (header["e_phoff"], len(file.segments) * file.segment_record.size),
        (header["e_shoff"], len(file.sections) * file.section_record.size),
        *(
            (
                each.offset,
                min(each.size, _NOTE_HEADER_BYTES) if each.type == elf.NOTE else each.size,
            )
            for each in file.sections
            if each.type not in (_PROGBITS, elf.NOBITS)
        ),
    ]


def fill_frame(path: str) -> None:
    """Make a real output one of the same layout, with other content."""
    spans = content_spans(Path(path))
    with open(path, "r+b", buffering=0) as file:
        for start, end in spans:
            while start < end:
                start += os.pwrite(file.fileno(), memoryview(_FILL)[: end - start], start)


def has_filled_frame(path: str, real: Path) -> bool:
    """Whether `fill_frame` made the file from this output."""
    with opened(Path(path)) as blob:
        spans = content_spans(real) if blob.size == real.stat().st_size else []
        chunks = (
            chunk for start, end in spans for chunk in blob.window(start, end - start).chunks()
        )
        return bool(spans) and all(map(_FILL.startswith, chunks))


def filling_commands(real: Path, quoted_path: str) -> list[str]:
    """`fill_frame` for a shell."""
    return [
        f"head -c {end - start} /dev/zero | LC_ALL=C tr '\\0' '\\377' | "
        f"dd of={quoted_path} obs={max(start, 1)} seek={min(start, 1)} conv=notrunc 2> /dev/null"
        for start, end in content_spans(real)
    ]


def is_stale(path: str) -> bool:
    """Whether the file is one that `write_stale` made, and nothing has written to since."""
    with open(path, "rb") as file:
        chunks = iter(lambda: file.read(len(_FILL)), b"")
        return all(_FILL.startswith(chunk) for chunk in chunks) and file.tell() > 0
