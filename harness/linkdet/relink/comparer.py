"""Finding the places at which two stored outputs differ."""

import re
from pathlib import Path
from typing import NamedTuple

from linkdet.explain import explain
from linkdet.relink import masks
from linkdet.relink.relinker import Relinker
from linkdet.report.explanation import Place
from linkdet.report.faults import kind_of
from linkdet.system.mapping import mapped
from linkdet.verdict.hits import COMMAND_LINE, MISSING, Difference
from linkdet.verdict.observation import STDOUT, STREAMS, Content, Observation

_MASKED_UP_TO = 32 << 20
_TEXT_SAMPLE = 4096


class Pair(NamedTuple):
    reference: Content
    divergent: Content
    # The masks that made a difference.
    masks: tuple[str, ...] = ()


class Comparer:
    def __init__(self, relinker: Relinker) -> None:
        self._contents, self._stage = relinker.contents, relinker.stage
        self._own_path = masks.by_own_path(relinker.linker.path, relinker.launcher.alias_folder)
        self._places: dict[tuple[Content, Content], list[Place]] = {}
        self._uses_plugin = any(word.lstrip("-").startswith("plugin") for word in self._stage.words)

    def __call__(self, name: str, reference: Observation, seen: Observation) -> list[Difference]:
        sides = reference.outputs[name], seen.outputs[name]
        if any(side.instead for side in sides):
            return [Difference(MISSING)]
        if not all(side in self._contents for side in sides):
            return [Difference("file:content")]
        pair = self.pair(name, reference, seen)
        found = [Difference("masked", mask=mask) for mask in pair.masks]
        if (both := pair[:2]) not in self._places:
            self._places[both] = explain(*map(self._contents.path, both), brief=True).places
        flags = _differing_flags(reference, seen)
        for place in self._places[both]:
            mask = COMMAND_LINE if flags and self._only_flags(place, pair, flags) else None
            found.append(Difference(self.key(name, place), place.structure, mask))
        return found

    def key(self, name: str, place: Place) -> str:
        if not self.is_messages(name):
            return place.key
        return f"messages:{STREAMS[name]}:{kind_of(place.key).rpartition(':')[2]}"

    def is_messages(self, name: str) -> bool:
        return name in STREAMS and not (name == STDOUT and self._stage.links_to_stdout)

    def pair(self, name: str, reference: Observation, seen: Observation) -> Pair:
        """Give the two outputs without what may differ by design."""
        plain = Pair(reference.outputs[name], seen.outputs[name])
        wanted = self._masks(name, _differing_flags(reference, seen), plain)
        if not wanted or max(plain.reference.size, plain.divergent.size) > _MASKED_UP_TO:
            return plain
        ours, theirs = (self._contents.path(side).read_bytes() for side in plain[:2])
        applied = []
        for why, mask in wanted:
            if why == masks.TEMPORARY_NAMES and _same_temporary_names(ours, theirs):
                continue
            left, right = mask(ours), mask(theirs)
            if ours != theirs and (left != ours or right != theirs):
                ours, theirs = left, right
                applied.append(why)
        if not applied:
            return plain
        return Pair(self._contents.add_bytes(ours), self._contents.add_bytes(theirs), (*applied,))

    def _masks(self, name: str, flags: list[str], pair: Pair) -> list[tuple[str, masks.Mask]]:
        wanted: list[tuple[str, masks.Mask]] = []
        if self._uses_plugin:
            wanted.append((masks.TEMPORARY_NAMES, masks.without_temporary_names))
        stage = self._stage
        is_text = self.is_messages(name) or _is_text(self._contents.path(pair.reference))
        lists_files = is_text or name in stage.dependency_info
        if lists_files and name in (*STREAMS, *stage.named_outputs) and name != stage.main_output:
            wanted.append((masks.PATHS, masks.at_one_path(stage.path, stage.other_path)))
            wanted.append((masks.OWN_PATH, self._own_path))
        if self.is_messages(name):
            wanted += [(masks.REMARKS, masks.without_remarks(flags))] if flags else []
            wanted.append((masks.QUOTES, masks.with_plain_quotes))
        elif flags and is_text:
            wanted.append((COMMAND_LINE, masks.without_flags(flags)))
        return wanted

    def _only_flags(self, place: Place, pair: Pair, flags: list[str]) -> bool:
        if not place.spans or any(size > _MASKED_UP_TO for _, size in place.spans):
            return False
        mask, rests, has_flags = masks.without_flags(flags), [], False
        for side, (offset, size) in zip(pair[:2], place.spans, strict=True):
            with mapped(self._contents.path(side)) as data:
                whole = data[offset : offset + size]
            has_flags |= (rest := mask(whole)) != whole
            # The padding after the text shrinks as the text grows.
            rests.append(re.sub(rb"\0+", b"\0", rest).rstrip(b"\0"))
        return has_flags and rests[0] == rests[1]


def _differing_flags(reference: Observation, seen: Observation) -> list[str]:
    return [] if reference.flags == seen.flags else [*reference.flags, *seen.flags]


def _same_temporary_names(ours: bytes, theirs: bytes) -> bool:
    """The driver's own objects have such names too, but they stay the same in every relink."""
    return set(masks.temporary_names(ours)) == set(masks.temporary_names(theirs))


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" not in file.read(_TEXT_SAMPLE)
