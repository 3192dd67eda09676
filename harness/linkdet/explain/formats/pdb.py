"""Program databases: streams, each stored as a list of blocks."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from math import ceil

from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.records import Record, aligned
from linkdet.explain.structure.layout import MOST_PARTS, Part, Purpose, header
from linkdet.explain.structure.names import decoded

NAME = "pdb"

_SUPERBLOCK = Record(
    "Magic:32s BlockSize:I FreeBlockMap:I NumBlocks:I~ NumDirectoryBytes:I~ Reserved:I"
    " BlockMapAddr:I~"
)
_INFO = Record("Version:I Signature:I Age:I Guid:16s")
_WORD = Record("word:I")
_FIXED = {1: "PDB info", 2: "types (TPI)", 3: "modules (DBI)", 4: "ids (IPI)"}
# (stream, offset of a stream's number in its header): that stream's name and purpose
_LISTED = {
    (2, 20): ("type hashes", Purpose.INDEX),
    (4, 20): ("id hashes", Purpose.INDEX),
    (3, 12): ("global symbol hashes", Purpose.INDEX),
    (3, 16): ("public symbol hashes", Purpose.INDEX),
    (3, 20): ("symbol records", Purpose.DATA),
}
_MOST_READ = 16 << 20
_ABSENT = 0xFFFFFFFF


def recognises(head: bytes) -> bool:
    return head.startswith(b"Microsoft C/C++ MSF 7.00\r\n")


def parts(blob: Blob) -> Iterator[Part]:
    return _Reader(blob).parts()


class _Reader:
    def __init__(self, blob: Blob) -> None:
        self.blob = blob
        _, self.block, _, _, size, _, self.map_block = _SUPERBLOCK.row(blob)
        if self.block < 512 or size > _MOST_READ // 4:
            raise Malformed("its block size or directory size is out of range")
        listed = blob.window(self.map_block * self.block, 4 * ceil(size / self.block))
        self.directory = (size, [word for (word,) in _WORD.rows(listed)])
        words = (word for (word,) in _WORD.rows(self._read(*self.directory)))
        count = min(next(words, 0), MOST_PARTS)
        sizes = [0 if size == _ABSENT else size for size in islice(words, count)]
        self.streams = [(size, list(islice(words, ceil(size / self.block)))) for size in sizes]

    def _read(self, size: int, blocks: list[int]) -> Blob:
        wanted = blocks[: _MOST_READ // self.block]
        return Blob.of(b"".join(self.blob.read(n * self.block, self.block) for n in wanted)[:size])

    def parts(self) -> Iterator[Part]:
        yield header("superblock", 0, _SUPERBLOCK)
        yield from self._runs("free block map", Purpose.INDEX, 2 * self.block, [1, 2])
        yield from self._runs("block map", Purpose.INDEX, self.block, [self.map_block])
        yield from self._runs("stream directory", Purpose.INDEX, *self.directory)
        names = {number: (name, Purpose.DATA) for number, name in _FIXED.items()}
        # A stream that cannot be named is still compared, by its number.
        with suppress(Malformed, IndexError):
            for (stream, offset), named in _LISTED.items():
                number = self.blob.number(self.streams[stream][1][0] * self.block + offset, 2)
                names.setdefault(number, named)
            for number, name in self._modules():
                names.setdefault(number, (f"module {name}", Purpose.DATA))
        for number, (size, blocks) in enumerate(self.streams):
            name, purpose = names.get(number, (f"stream {number}", Purpose.DATA))
            yield from self._runs(name, purpose, size, blocks)

    def _modules(self) -> Iterator[tuple[int, str]]:
        data = self._read(*self.streams[3])
        at, end = 64, 64 + data.number(24, 4)
        while at < end:
            name, owner, *_ = [*data.read(at + 64, 4096).split(b"\0", 2), b""]
            yield data.number(at + 34, 2), decoded(name.replace(b"\\", b"/").rpartition(b"/")[2])
            at += aligned(66 + len(name) + len(owner), 4)

    def _runs(self, name: str, purpose: Purpose, size: int, blocks: list[int]) -> Iterator[Part]:
        """One part for each run of neighbouring blocks."""
        for _, run in groupby(enumerate(blocks), lambda pair: pair[1] - pair[0]):
            (index, first), *rest = run
            length = min(size - index * self.block, (1 + len(rest)) * self.block)
            part = Part(name=name, offset=first * self.block, size=length, purpose=purpose)
            if name.startswith(("module ", "stream ")) and purpose is Purpose.DATA:
                part.family = name.partition(" ")[0]
            yield part
            if name == _FIXED[1] and not index and length >= _INFO.size:
                yield part.mark("Signature", Purpose.DIGEST, record=_INFO)
                yield part.mark("Guid", Purpose.DIGEST, record=_INFO)
