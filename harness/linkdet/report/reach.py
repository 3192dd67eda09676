"""How much of the linker a run reached: in words, and added up over shards."""

import base64
import functools
import operator
import zlib
from collections.abc import Iterable

from msgspec.structs import replace

from linkdet.report.model import ChangedFunction, Level, Reach, Report
from linkdet.system.text import plural

UNREACHED_ADVICE = "add a test that runs this"
_MOST_BITMAP_BYTES = 4 << 20


def packed(indices: Iterable[int]) -> str:
    """A set of functions, each given by its index in the linker, as a compressed bitmap."""
    bitmap = bytearray()
    for index in indices:
        bitmap.extend(bytes(max(index // 8 + 1 - len(bitmap), 0)))
        bitmap[index // 8] |= 1 << index % 8
    return _pack(int.from_bytes(bitmap, "little"))


def unpacked(text: str) -> set[int]:
    return {index for index, bit in enumerate(reversed(f"{_unpack(text):b}")) if bit == "1"}


def _pack(bits: int) -> str:
    bitmap = bits.to_bytes((bits.bit_length() + 7) // 8, "little")
    return base64.b64encode(zlib.compress(bitmap)).decode()


def _unpack(text: str) -> int:
    try:
        bitmap = zlib.decompressobj().decompress(base64.b64decode(text), _MOST_BITMAP_BYTES)
    except (ValueError, zlib.error):
        return 0
    return int.from_bytes(bitmap, "little")


def merged_reach(parts: list[Reach]) -> Reach | None:
    """A function is reached if any shard reached it."""
    if not parts:
        return None
    changed: dict[tuple[str, int, str], ChangedFunction] = {}
    for function in (function for part in parts for function in part.changed):
        identity = function.file, function.line, function.function
        if function.reached or identity not in changed:
            changed[identity] = function
    reached = functools.reduce(operator.or_, (_unpack(part.reached_set) for part in parts))
    concurrent = functools.reduce(operator.or_, (_unpack(part.concurrent_set) for part in parts))
    return replace(
        max(parts, key=lambda part: part.functions),
        # A shard that gives only counts still proves that many.
        reached=max(reached.bit_count(), *(part.reached for part in parts)),
        concurrent=max(concurrent.bit_count(), *(part.concurrent for part in parts)),
        reached_set=_pack(reached),
        concurrent_set=_pack(concurrent),
        changed=list(changed.values()),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        unknown=parts[0].unknown if all(part.unknown for part in parts) else None,
        required=any(part.required for part in parts),
    )


def unreached_level(report: Report) -> Level:
    """Another shard may have reached what this one did not."""
    return "failure" if report.reach and report.reach.required and not report.shard else "notice"


def function_text(function: ChangedFunction) -> str:
    return f"{function.function}  {function.file}:{function.line}"


def reach_sentences(reach: Reach | None) -> list[str]:
    if not reach:
        return []
    lines = []
    if reach.functions > 0:
        lines.append(
            f"{reach.reached:,} of the linker's {plural(reach.functions, 'function')} ran"
            f" ({100 * reach.reached // reach.functions}%),"
            f" {reach.concurrent:,} of them beside another thread"
        )
    if reach.changed:
        ran = len(reach.changed) - len(reach.unreached)
        lines.append(f"{ran:,} of {plural(len(reach.changed), 'changed function')} ran")
    return lines + reach.notes
