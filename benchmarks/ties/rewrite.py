"""Sending each sort, and each walk of a container without an order, through a shim.

The rewriting goes by text and keeps every line's number. A container is known by the name that it
was declared with, so a walk of one that a function returns is missed.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_SKIPPED = re.compile(r"\b(tests?|third-party)\b")
_RUST_SORT = re.compile(
    r"\.(par_)?(sort|sorted)(?:_unstable)?(_by|_by_key|_by_cached_key)?\((?=(\w+\))?)"
)
_RUST_TYPE = (
    r"(?:\w+::)*(?:\w*Hash(?:Map|Set|Table)|Fast(?:Map|Set)|\w+Queue(?=<|::)|ThreadLocal)\b"
)
_RUST_DECLARED = re.compile(rf"(\w+)(?:: (?:&(?:'\w+ )?(?:mut )?)?|\s=\s+){_RUST_TYPE}")
_RUST_WALKERS = "iter|iter_mut|into_iter|values|values_mut|into_values|keys|into_keys|drain"
_RUST_TESTS = re.compile(r"^#\[cfg\((all\()?test\b.*\n(#.*\n)*mod \w+ \{|^#\[test\]", re.M)
_RUST_IMPORTS = "\nuse ::ties::{Compare as _, Sorts as _, Walks as _};\n"

_CPP_SORT = re.compile(r"(?<=  )(?:std::|tbb::(parallel_))?sort\(")
_CPP_DECLARED = re.compile(r"(?:concurrent|unordered)_\w+<[^;(]*(?:\(\))?>\s+&?(\w+);")


@dataclass(frozen=True)
class Site:
    # FILE:LINE
    name: str
    kind: Literal["sort", "parallel sort", "walk"]


class Source:
    """One file. Its sites are collected as it is rewritten."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self.sites: list[Site] = []

    def line_of(self, found: re.Match[str]) -> str:
        line = found.string.count("\n", 0, found.end()) + 1
        return f"{self.name}:{line}"

    def sort_at(self, found: re.Match[str]) -> str:
        """Return the arguments that tell the shim of the site."""
        self.sites.append(Site(self.line_of(found), "parallel sort" if found[1] else "sort"))
        return f'"{self.sites[-1].name}", {"true" if found[1] else "false"}'

    def walk_at(self, found: re.Match[str]) -> str:
        self.sites.append(Site(self.line_of(found), "walk"))
        return f'"{self.sites[-1].name}"'

    def replace(self, pattern: re.Pattern[str] | str, by: Callable[[re.Match[str]], str]) -> None:
        def outside_comments(found: re.Match[str]) -> str:
            before = self.text[self.text.rfind("\n", 0, found.start()) + 1 : found.start()]
            return found[0] if "//" in before else by(found)

        self.text = re.sub(pattern, outside_comments, self.text)

    def within_brackets(self, opening: str, change: Callable[[str], str]) -> None:
        """Change the text from each match up to the bracket that closes what it has opened."""
        for found in reversed(list(re.finditer(opening, self.text))):
            depth, end = 1, found.end()
            while depth:
                depth += (self.text[end] in "({") - (self.text[end] in ")}")
                end += 1
            inner = change(self.text[found.end() : end])
            self.text = self.text[: found.end()] + inner + self.text[end:]


def _with_first_key(comparator: str) -> str:
    comparator = comparator.replace(".rev().cmp(", ".rev().ties_cmp_items(")
    if ".total_cmp(" in comparator:
        # Floating-point numbers have no `cmp`, but the result of comparing them has.
        comparator = comparator.replace(".then(", ".cmp(&std::cmp::Ordering::Equal).then(")
    return comparator.replace(".cmp(", ".ties_cmp(")


def rust(name: str, text: str, fields: set[str]) -> Source:
    """`fields` names the containers that other files declare in public."""
    tests = _RUST_TESTS.search(text)
    end = tests.start() if tests else len(text)
    source = Source(name, text[:end])
    comparators = {found[4][:-1] for found in _RUST_SORT.finditer(source.text) if found[4]}

    def sort(found: re.Match[str]) -> str:
        by = (found[3] or "").replace("_cached", "")
        return f".ties_{found[2]}{by}(({source.sort_at(found)}), "

    source.replace(_RUST_SORT, sort)
    for opening in (r"\.ties_sort_by\(", *(rf"let {each} = \|.*\|.*\{{" for each in comparators)):
        source.within_brackets(opening, _with_first_key)
    own = "|".join(_RUST_DECLARED.findall(source.text)) or "(?!)"
    names = rf"(?:\b(?:{own})|(?<=\.)(?:{'|'.join(fields) or '(?!)'}))"
    source.replace(
        rf"{names}\s*\.(?:{_RUST_WALKERS})\(\)",
        lambda found: f"{found[0]}.ties_walk({source.walk_at(found)})",
    )
    source.replace(
        rf"(?<= in )((?:&|&mut )?[\w.]*{names})(?= \{{)",
        lambda found: f"({found[1]}).into_iter().ties_walk({source.walk_at(found)})",
    )
    source.text += text[end:] + _RUST_IMPORTS
    return source


def cpp(name: str, text: str, fields: set[str]) -> Source:
    source = Source(name, text)
    source.replace(_CPP_SORT, lambda found: f"ties::Site{{{source.sort_at(found)}}}.sort(")
    source.within_brackets(
        r"ties::Site.*?\.sort\(",
        lambda inner: inner.replace("std::tuple", "ties::Key").replace(
            "if (", "if (ties::first_only || ", 1
        ),
    )
    source.replace(
        rf"(?<= : )(?:ctx\.(?:arg\.)?)?(?:{'|'.join(fields)})(?=\))",
        lambda found: f"ties::walk({source.walk_at(found)}, {found[0]})",
    )
    return source


def rewritten(folder: Path) -> dict[Path, Source]:
    """Return each file under `folder` that has a site."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".rs", ".cc", ".h"))
    texts = {
        path: path.read_text()
        for path in paths
        if not _SKIPPED.search(str(path.relative_to(folder)))
    }
    everything = "\n".join(texts.values())
    public = "\n".join(re.findall(r"(?m)^ +pub(?:\(\w+\))? \w+: .*", everything))
    fields = {*_RUST_DECLARED.findall(public), *_CPP_DECLARED.findall(everything)}
    sources = {
        path: (rust if path.suffix == ".rs" else cpp)(str(path.relative_to(folder)), text, fields)
        for path, text in texts.items()
    }
    return {path: source for path, source in sources.items() if source.sites}
