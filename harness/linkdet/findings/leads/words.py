"""What a hunk's text says: the constructs that bring about each kind of fault, or that prevent it.

A link shows only that a line ran. An iteration over a hash table is often one call of a library,
and a sort that was taken out runs nothing at all.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from linkdet.report.model import Finding, SourceLine


class Construct(NamedTuple):
    pattern: str
    weight: float
    # "+" if it is suspect to add one, and "-" if it is suspect to remove one.
    mark: str = "+"
    # It counts only if the hunk also iterates over what the construct's line declares.
    is_iterated: bool = False


_TABLE = (
    r"Hash(?:Map|Set|Table)|hash_?(?:map|set|table)|unordered_|Dense(?:Map|Set)|SmallPtrSet"
    r"|DashMap|RandomState|DefaultHasher|getrandom|random_device"
)
_DECLARED = re.compile(r"let (?:mut )?(\w+)|> *&?(\w+) *[;({=]|(collect)::<")
_ITERATION = (
    r"(?:\b{0}|{0}::<.*>\(\))\s*\.(?:\w*iter\w*|\w*keys|\w*values\w*|drain|begin|hash_one)\("
    r"|(?: in | : |extend\(|from_iter\()[&mut ]*{0}\b(?![.\[])"
)
_ORDERED = r"sort|BTree|Index(?:Map|Set)|std::(?:map|set)\b|MapVector|SetVector|FixedState"
_POINTER = (
    r"as_ptr\(|\*(?:const|mut) |\.addr\(\)|ptr::(?:from_ref|addr_of|hash)|&raw |uintptr_t"
    r"|(?:map|set|less|hash)<[^,>]*\*|return &?\w+ [<>] &?\w+;"
)
_SHARED = r"Atomic|atomic|fetch_\w+|Mutex|mutex|RwLock|[._]lock\(|channel\(|concurrent_|OnceLock"
_PARALLEL = r"par_\w+|parallel|spawn|rayon::|tbb::|(?:find|position)_any"
_UNSET = r"set_len|[Uu]ninit|assume_init|\b(?:m|re)?alloc\(|\bnew \w+\[|from_raw_parts|transmute"
_CLEARED = r"fill\(|memset|calloc|[Zz]ero|resize\(|vec!\[0|= ?\{0?\}|truncate|O_TRUNC|remove_file"

_ORDER = (Construct(_ORDERED, 7, "-"), Construct(_ORDERED, -2))
_HASH_ORDER = (Construct(_TABLE, 2), Construct(_TABLE, 6, is_iterated=True), *_ORDER)
# A sort may be one by address, so here it does not speak for its hunk.
_ADDRESS_ORDER = (Construct(_POINTER, 8), Construct("sort", 3))
_UNWRITTEN = (Construct(_UNSET, 5), Construct(_CLEARED, 5, "-"))
_RACE = (Construct(_SHARED, 3), Construct(_PARALLEL, 2), Construct(_POINTER, 4), *_ORDER)
_BY_TRIGGER = {
    "heap": (*_UNWRITTEN, *_ADDRESS_ORDER),
    "stale-output": _UNWRITTEN,
    "backing": _UNWRITTEN,
    "repeat": (*_HASH_ORDER, *_ADDRESS_ORDER, *_UNWRITTEN, Construct(r"getpid|process::id", 5)),
    "threads": (*_RACE, Construct(r"num_threads|thread_count|concurrency|parallelism", 5)),
    "clock": (Construct(r"SystemTime|system_clock|\btime\(|gettimeofday|clock_gettime", 5),),
    "environment": (Construct(r"getenv|env::var", 5),),
}
# A construct that a hunk only rewrites is less suspect than one that it adds or removes.
_REWRITTEN = 1 / 3
_COMMENT = re.compile(r"//.*|/\*.*?(?:\*/|$)|^\s*\*(?:\s.*|$)")


def constructs_behind(finding: Finding) -> Sequence[Construct]:
    source = finding.source
    if source and source.follows:
        return (*_HASH_ORDER, *(_ADDRESS_ORDER if source.follows == "addresses" else ()))
    if source and source.unwritten:
        return _UNWRITTEN
    names = ["threads" if name in ("cpus", "schedule") else name for name in finding.triggers]
    return [*dict.fromkeys(each for name in names for each in _BY_TRIGGER.get(name, ()))]


def suspect_lines(
    lines: Sequence[SourceLine], constructs: Sequence[Construct]
) -> Iterator[tuple[int, float]]:
    """Each line's number comes with a weight, which is below zero where it speaks for the hunk."""
    code = [(line, _COMMENT.sub("", line.text)) for line in lines]
    new_side = "\n".join(text for line, text in code if line.mark != "-")
    for pattern, weight, mark, is_iterated in constructs:
        found = [line for line, text in code if line.mark != " " and re.search(pattern, text)]
        own = [line for line in found if line.mark == mark]
        if own and (not is_iterated or _is_iterated(own, new_side)):
            is_new = 2 * len(own) > len(found)
            yield own[0].number, weight if is_new else max(weight, 0) * _REWRITTEN


def _is_iterated(lines: Sequence[SourceLine], code: str) -> bool:
    names = {"".join(found) for line in lines for found in _DECLARED.findall(line.text)}
    return any(re.search(_ITERATION.format(name), code) for name in names)
