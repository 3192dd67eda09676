"""Archives: GNU, BSD, Windows and thin."""

from collections.abc import Iterator
from itertools import islice

from linkdet.explain.blob import Blob, Malformed
from linkdet.explain.layout import MOST_PARTS, Part, Role, header
from linkdet.explain.names import decoded
from linkdet.explain.records import Record

NAME = "ar"

_THIN = b"!<thin>\n"
_MEMBER = Record("ar_name:16s~ ar_date:12s ar_uid:6s ar_gid:6s ar_mode:8s ar_size:10s~ ar_fmag:2s")
_INDEXES = (b"/", b"/SYM64/", b"/<ECSYMBOLS>/")


def recognises(head: bytes) -> bool:
    return head.startswith((b"!<arch>\n", _THIN))


def parts(blob: Blob) -> list[Part]:
    return list(islice(_parts(blob), MOST_PARTS + 1))


def _parts(blob: Blob) -> Iterator[Part]:
    yield header("archive magic", 0, Record("magic:8s"))
    thin, long_names, at = blob.read(0, 8) == _THIN, Blob.of(b""), 8
    while at < blob.size:
        name, _, _, _, _, length, magic = _MEMBER.row(blob, at)
        if magic != b"`\n" or not length.strip().isdigit():
            raise Malformed(f"no member starts at {at:#x}")
        name, start, size = name.rstrip(), at + _MEMBER.size, int(length)
        if name.startswith(b"#1/"):
            inline = int(name[3:])
            if not 0 <= inline <= size:
                raise Malformed(f"the name at {at:#x} is longer than its member")
            name = blob.read(start, min(inline, 1024)).rstrip(b"\0")
            yield Part(
                name="member name", tag=decoded(name), offset=start, size=inline, role=Role.HEADER
            )
            start, size = start + inline, size - inline
        elif name[:1] == b"/" and name[1:].isdigit():
            name = long_names.read(int(name[1:]), 1024).replace(b"\0", b"\n").partition(b"\n")[0]

        part = Part(name="symbol index", offset=start, size=size, role=Role.INDEX)
        if name == b"//":
            part.name, long_names = "long names", blob.window(start, size)
        elif name not in _INDEXES and not name.startswith(b"__.SYMDEF"):
            part.name, part.role = decoded(name.removesuffix(b"/")), Role.DATA
            part.kind, part.is_file, part.size = "member", True, 0 if thin else size
        described = header("member header", at, _MEMBER)
        stamp = described.mark("ar_date", Role.TIME)
        described.tag = stamp.tag = part.name
        yield from (described, stamp, part)
        at = start + part.size + (start + part.size) % 2
