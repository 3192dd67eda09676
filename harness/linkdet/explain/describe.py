"""Putting the cause into words."""

from itertools import groupby

from msgspec.structs import replace

from linkdet.binary.blob import Blob
from linkdet.explain.diagnose.diagnosis import Diagnosis, Item, both
from linkdet.explain.formats import UNSTRUCTURED
from linkdet.explain.origins import Origins
from linkdet.explain.structure.layout import Purpose
from linkdet.explain.structure.names import demangled
from linkdet.report.explanation import Cause

_WIDTH = 84


def describe(found: Diagnosis, origins: Origins) -> Cause:
    part = found.part
    at = min(found.at, part.size) if found.packed_at is None else found.packed_at
    offset = part.offset + at
    if found.inner and found.inner.cause:
        return within(found, found.inner.cause, offset)
    ours, theirs = found.orders() if found.orders else ([], [])
    subject = found.subject
    address = None if part.address is None else part.address + found.at
    # Only code and data come from one input; a table's entry does through what it is about.
    origin = subject or Item("", address if part.purpose <= Purpose.DATA else None)
    source, *sources = origins.of([origin, *ours, *theirs])
    our_sources, their_sources = sources[: len(ours)], sources[len(ours) :]
    details = list(found.details)
    if found.show_bytes:
        other_at = found.at if found.other_at is None else found.other_at
        details[:0] = both(*_hex(found.pair.a.data, found.at, found.pair.b.data, other_at))
    if ours:
        details += both(*(_listing([item.label for item in items]) for items in (ours, theirs)))
        files = [
            [name for name, _ in groupby(filter(None, names))]
            for names in (our_sources, their_sources)
        ]
        if all(files) and files[0] != files[1]:
            details += ["  by input file:", *both(*map(_listing, files))]
    facts = [
        source and not ours and f"from {source}",
        found.packed_at is not None and f"at {found.at:#x} once unpacked",
        address is not None and f"address {address:#x}",
        part.segment and f"segment {part.segment}",
    ]
    if any(facts):
        details.append("  " + ", ".join(fact for fact in facts if fact))
    pairs = zip(our_sources, their_sources, strict=False)
    moved = [name for pair in pairs if pair[0] != pair[1] for name in pair]
    inputs = list(dict.fromkeys(filter(None, [source, *(moved or sources[:1])])))
    unnamed = part.purpose is Purpose.PADDING or found.pair.a.layout.format in UNSTRUCTURED
    where = "(not stored in the file)" if part.memory_size else f"at {offset:#x}"
    return Cause(
        change=found.change,
        offset=offset,
        section=None if unnamed else part.name,
        symbol=demangled(subject.symbol) if subject and subject.symbol else None,
        summary=f"{part.title} {where}: {found.text}",
        details=details,
        field=found.field or part.field,
        segment=part.segment,
        address=address,
        input=source or next(iter(inputs), None),
        inputs=inputs,
        inferred=found.inferred,
    )


def within(found: Diagnosis, inner: Cause, offset: int) -> Cause:
    """Restate the cause in a nested file, such as an archive's member, for the outer file."""
    name = found.part.title
    if found.packed_at is None:
        path = f"{name} > " + inner.summary.replace(
            f" at {inner.offset:#x}: ", f" at {offset:#x}: ", 1
        )
    else:
        path = f"{name} at {offset:#x}, unpacked > {inner.summary}"
    return replace(
        inner,
        offset=offset,
        member=f"{name} > {inner.member}" if inner.member else name,
        summary=path,
    )


def _listing(labels: list[str]) -> str:
    text = ""
    for count, label in enumerate(labels):
        if count == 5 or (count >= 2 and len(text) + len(label) > _WIDTH):
            return text.rstrip() + " …"
        text += label + "  "
    return text.rstrip()


def _hex(a: Blob, at: int, b: Blob, other_at: int) -> list[str]:
    """Sixteen bytes of each, with those that differ in brackets."""
    lead = min(at, other_at, 4)
    sides = a.read(at - lead, 16), b.read(other_at - lead, 16)
    lines = []
    for ours, theirs in (sides, sides[::-1]):
        marked = [
            (ours[n : n + 1] != theirs[n : n + 1], f"{byte:02x}") for n, byte in enumerate(ours)
        ]
        words = [
            ("[{}]" if differs else "{}").format(" ".join(text for _, text in group))
            for differs, group in groupby(marked, lambda pair: pair[0])
        ]
        readable = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in ours)
        is_text = readable.count(".") * 3 < len(ours)
        lines.append(" ".join(words) + (f"  |{readable}|" if is_text else "") or "(no more)")
    return lines
