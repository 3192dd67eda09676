"""Naming the code that last wrote one byte of an output.

Each link gives the provenance of the byte. Where that ends at a `write` or a copy, the next link
also watches the memory that was read there. Every step is checked by its address and its value, and
where a check fails, no name is given.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from linkdet.native.watching import MOST_SOURCES, UNSEEN, Kind, Provenance, Step, Watch
from linkdet.report.model import Frame, Source
from linkdet.source.frames import Address, frames, symbol_name
from linkdet.source.libraries import is_allocator, is_library_function, is_library_module
from linkdet.source.snapshots import Snapshot, read_snapshots
from linkdet.source.unwind import unwind

# Links once under a watch. None if that link's output is not like the one that is asked about.
WatchedLink = Callable[[Watch], Provenance | None]

# A copy of this many bytes only moves what was put together elsewhere.
_BULK_COPY = 256
_SHORTEST_COPY = 4
_RED_ZONE = 128
_RETRIES = 2
# How far before an unwritten byte to look for a written one.
_STEPS_BACK = (1, 2, 4, 8, 16)

_Answer = list[Frame] | Literal["unwritten"]


def find_writer(link: WatchedLink, offset: int, *, moved: bool = False) -> Source | None:
    """The code that wrote the byte at `offset`; or, if none did, the code that wrote just before.

    `moved` says that only the bytes' place is wrong, so that whoever placed them counts.
    """
    answer = _writer_of(link, offset, moved)
    if answer != "unwritten":
        return Source(wrote=answer) if answer else None
    # A writer next to it also proves that the watch sees this linker's way of writing.
    for distance in (distance for distance in _STEPS_BACK if distance <= offset):
        if (before := _writer_of(link, offset - distance, moved)) != "unwritten":
            return Source(wrote=before, unwritten=True) if before else None
    return None


@dataclass(frozen=True)
class _Write:
    step: Step

    @cached_property
    def snapshot(self) -> Snapshot | None:
        return next(iter(read_snapshots(self.step.snapshot)), None)

    @cached_property
    def _unwound(self) -> list[tuple[Address, int]]:
        return unwind(self.snapshot) if self.snapshot else []

    @cached_property
    def stack(self) -> list[Address]:
        return [address for address, _ in self._unwound]

    def frames(self) -> list[Frame]:
        # A watchpoint stops the thread after the instruction, unless that is still repeating.
        ended = self.step.kind == Kind.BY_INSTRUCTION and not self.step.string_instruction
        if ended and self.stack:
            (module, address), *callers = self.stack
            return frames([(module, address - 1), *callers])
        return frames(self.stack)

    def _in_library(self) -> bool:
        if not self.stack:
            return False
        innermost = self.stack[0]
        return is_library_module(innermost[0]) or is_library_function(symbol_name(innermost))

    def only_passes_on(self, moved: bool) -> bool:
        """Whether it merely copied the byte, so that the writer of its source counts."""
        step = self.step
        if step.kind == Kind.BY_WRITE_CALL:
            return True
        copies = step.string_instruction or (
            self._in_library() and step.equal_bytes >= _SHORTEST_COPY
        )
        if not (copies and step.source):
            return False
        for_a_stream = self._in_library() and len(self.stack) > 1 and _is_c_library(self.stack[1])
        return step.equal_bytes >= _BULK_COPY or (for_a_stream and not moved)

    def is_left_over(self, reader: "_Write") -> bool:
        """Whether it served an earlier user of the memory: the allocator, or a call that ended."""
        if any(is_allocator(symbol_name(address)) for address in self.stack[:4]):
            return True
        address, then, now = reader.step.source_address, self.snapshot, reader.snapshot
        tops = [pointer for _, pointer in reader._unwound[1:] if pointer > address]
        if not (then and now and tops) or now.word(address) is None:
            return False
        same_call = then.word(tops[0] - 8) == now.word(tops[0] - 8)
        return address < then.registers["rsp"] - _RED_ZONE or not same_call


def _is_c_library(address: Address) -> bool:
    return is_library_module(address[0]) or symbol_name(address).startswith("_")


def _writer_of(link: WatchedLink, offset: int, moved: bool) -> _Answer:
    watch = Watch(offset)
    best: _Write | None = None
    retries = _RETRIES
    while provenance := link(watch):
        writes = list(map(_Write, provenance.steps))
        level = len(watch.sources)
        if not writes and not level:
            return "unwritten"
        if not _is_unbroken(provenance, watch):
            # With several threads, a buffer is not always in the same place.
            if not (level and retries and writes and (source := writes[0].step.source)):
                break
            watch, retries = Watch(offset, (source,)), retries - 1
            continue
        write, reader = writes[level], writes[level - 1] if level else None
        if write.step.kind == Kind.AT_FIRST:
            if reader and reader.step.source_has_content:
                return reader.frames()
            return "unwritten"
        if reader and write.is_left_over(reader):
            return "unwritten"
        if best and write.step.kind == Kind.BY_KERNEL:
            # It was read from an input, perhaps long before and for another purpose.
            break
        # Whoever calls `write` may only be emptying a buffer that others have filled.
        if write.step.kind != Kind.BY_WRITE_CALL:
            best = write
        if level == MOST_SOURCES or not write.only_passes_on(moved) or not write.step.source:
            break
        watch = Watch(offset, (*watch.sources, write.step.source))
    return best.frames() if best else []


def _is_unbroken(provenance: Provenance, watch: Watch) -> bool:
    """Whether the byte passed through each watched source in turn, with one value throughout."""
    steps = provenance.steps[: len(watch.sources) + 1]
    values = {provenance.value, *(step.value for step in steps)} - {UNSEEN}
    return (
        len(steps) > len(watch.sources)
        and tuple(step.source for step in steps[:-1]) == watch.sources
        and len(values) <= 1
        and all(step.kind != Kind.UNWATCHED for step in steps)
    )
