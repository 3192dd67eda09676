"""How much of the linker a run reached: in words, and added up over shards."""

import base64
import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from linkdet.report.coverage_text import some_names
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


def _union(packed_sets: Iterable[str]) -> int:
    bits = 0
    for text in packed_sets:
        bits |= _unpack(text)
    return bits


def merged_reach(parts: list[Reach]) -> Reach | None:
    """A function is reached if any shard reached it."""
    if not parts:
        return None
    reached = _union(part.reached_set for part in parts)
    concurrent = _union(part.concurrent_set for part in parts)
    paused = _union(part.paused_set for part in parts)
    return replace(
        max(parts, key=lambda part: part.functions),
        # A shard that gives only counts still proves that many.
        reached=max(reached.bit_count(), *(part.reached for part in parts)),
        concurrent=max(concurrent.bit_count(), *(part.concurrent for part in parts)),
        reached_set=_pack(reached),
        concurrent_set=_pack(concurrent),
        paused=paused.bit_count() if any(part.paused_set for part in parts) else None,
        paused_set=_pack(paused) if any(part.paused_set for part in parts) else "",
        changed=merged_functions(function for part in parts for function in part.changed),
        enlarged=sorted({name for part in parts for name in part.enlarged}),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        unknown=parts[0].unknown if all(part.unknown for part in parts) else None,
        required=any(part.required for part in parts),
    )


def merged_functions(functions: Iterable[ChangedFunction]) -> list[ChangedFunction]:
    """One entry for each function, from those that several shards or modules have for it."""
    accounts = defaultdict(list)
    for each in functions:
        accounts[each.file, each.line, each.function].append(each)
    return [_merged_function(accounts[identity]) for identity in sorted(accounts)]


def _merged_function(parts: list[ChangedFunction]) -> ChangedFunction:
    def union(field: str) -> set[int]:
        return {line for part in parts for line in getattr(part, field)}

    # A line is left unless a part has code for it, and ran it.
    left = union("unreached_lines") | union("waived_lines")
    for part in parts:
        left -= (_code_lines(part) or left) - {*part.unreached_lines, *part.waived_lines}
    reached, waived_lines = any(part.reached for part in parts), left & union("waived_lines")
    waived = not reached and any(part.waived for part in parts)
    waivers = (part.waiver for part in parts if part.waiver and (waived or waived_lines))
    return replace(
        max(parts, key=lambda part: len(_code_lines(part))),
        reached=reached,
        unreached_lines=sorted(left - waived_lines),
        waived_lines=sorted(waived_lines),
        waived=waived,
        waiver=next(waivers, None),
        concurrent_lines=sorted(union("concurrent_lines")),
        unpaused_lines=sorted(union("unpaused_lines")),
    )


def _code_lines(function: ChangedFunction) -> set[int]:
    return {line for group in function.code_lines for line in group}


class Unreached(NamedTuple):
    """A changed function that no link ran, or a stretch of such lines in one that ran."""

    function: ChangedFunction
    first: int
    last: int
    level: Level = "notice"

    @property
    def text(self) -> str:
        return f"{self.function.function}  {_place(self.function, self.first, self.last)}"


def unreached_code(report: Report) -> list[Unreached]:
    """The changed code that never ran. Whole functions come first: only they can fail a run."""
    if not (reach := report.reach):
        return []
    # Another shard may have reached what this one did not.
    level: Level = "failure" if reach.required and not report.shard else "notice"
    whole = [
        Unreached(each, each.line, max([each.line, *each.unreached_lines]), level)
        for each in reach.unreached
    ]
    return whole + [
        Unreached(each, first, last)
        for each in reach.changed
        if each.reached or each.waived
        for first, last in _stretches(each, each.unreached_lines)
    ]


def _stretches(function: ChangedFunction, lines: list[int]) -> Iterator[tuple[int, int]]:
    """The first and the last of each run of these lines that no other code interrupts."""
    before = {b: a for group in function.code_lines for a, b in itertools.pairwise(group)}
    starts = [line for line in lines if before.get(line, line - 1) not in lines]
    for first, following in itertools.zip_longest(starts, starts[1:]):
        yield first, lines[lines.index(following) - 1 if following else -1]


def function_text(function: ChangedFunction) -> str:
    return f"{function.function}  {function.file}:{function.line}"


def _place(function: ChangedFunction, first: int, last: int) -> str:
    return f"{function.file}:{first}-{last}" if last > first else f"{function.file}:{first}"


def waiver_texts(reach: Reach | None) -> list[str]:
    return [
        f"{Unreached(each, first, last).text} ({each.waiver})"
        for each in (reach.changed if reach else [])
        if each.waiver
        for first, last in [*_stretches(each, each.waived_lines)] or [(each.line, each.line)]
    ]


def reach_sentences(reach: Reach | None) -> list[str]:
    """What a pass says about the linker's code."""
    if not reach:
        return []
    sentences = [*_what_ran(reach.changed), *_what_was_paused(reach)]
    if reach.enlarged:
        sentences.append(f"{plural(len(reach.enlarged), 'larger case')} looked for the lines left")
    if waived := waiver_texts(reach):
        sentences.append(f"waived: {some_names(waived, 2)}")
    return sentences + reach.notes


def _what_ran(changed: list[ChangedFunction]) -> Iterator[str]:
    lines = {(each.file, line) for each in changed for line in _code_lines(each)}
    left = {(each.file, n) for each in changed for n in (*each.unreached_lines, *each.waived_lines)}
    if changed:
        ran = sum(each.reached for each in changed)
        functions = f"{ran:,} of {plural(len(changed), 'changed function')} ran"
        of_lines = f"{len(lines - left):,} of {plural(len(lines), 'changed line')} with code"
        yield f"{functions}, and {of_lines}" if lines else functions


def _what_was_paused(reach: Reach) -> Iterator[str]:
    if reach.paused is None or not reach.reached:
        return
    lines = {(each.file, line) for each in reach.changed for line in each.concurrent_lines}
    left = {(each.file, line) for each in reach.changed for line in each.unpaused_lines}
    if lines:
        yield (
            f"a thread was paused at {len(lines - left):,} of {plural(len(lines), 'changed line')}"
            " that ran beside another thread, in every link that did so"
        )
        places = [
            _place(each, *stretch)
            for each in reach.changed
            for stretch in _stretches(each, each.unpaused_lines)
        ]
        if places:
            yield f"not in every such link: {some_names(places)}"
    elif any(each.code_lines for each in reach.changed):
        yield "no changed line ran beside another thread"
    elif reach.concurrent <= 0:
        yield "none of the linker's functions ran beside another thread"
    else:
        yield (
            f"a thread was paused in {100 * reach.paused // reach.concurrent}% of the"
            f" {plural(reach.concurrent, 'function')} that ran beside another thread"
        )
