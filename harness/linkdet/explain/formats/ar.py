"""Archives: GNU, BSD, Windows and thin."""

from collections.abc import Iterator

from linkdet.binary import ar
from linkdet.binary.blob import Blob
from linkdet.binary.records import Record
from linkdet.explain.structure.layout import Part, Purpose, header
from linkdet.explain.structure.names import decoded

NAME = "ar"


def recognises(head: bytes) -> bool:
    return head.startswith((ar.MAGIC, ar.THIN_MAGIC))


def parts(blob: Blob) -> Iterator[Part]:
    yield header("archive magic", 0, Record("magic:8s"))
    for entry, name, content in ar.named_entries(blob):
        if inline := content.start - entry.body.start:
            at = entry.body.start
            yield Part(
                name="member name",
                tag=decoded(name),
                offset=at,
                size=inline,
                purpose=Purpose.HEADER,
            )
        size = content.stop - content.start
        part = Part(name="symbol index", offset=content.start, size=size, purpose=Purpose.INDEX)
        if name == ar.LONG_NAMES:
            part.name = "long names"
        elif entry.is_member and not name.startswith(b"__.SYMDEF"):
            part.name, part.purpose = decoded(name), Purpose.DATA
            part.kind, part.is_file = "member", True
        described = header("member header", entry.offset, ar.HEADER)
        stamp = described.mark("ar_date", Purpose.TIME)
        described.tag = stamp.tag = part.name
        yield from (described, stamp, part)
