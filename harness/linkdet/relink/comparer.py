"""Finding the places at which two stored outputs differ."""

import functools
import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from linkdet.binary.blob import opened
from linkdet.binary.decompressed import decompressed, is_compressed_otherwise
from linkdet.binary.lto import BITCODE
from linkdet.binary.unpack import MOST_UNPACKED
from linkdet.conditions.build import Build
from linkdet.conditions.input_names import InputNames
from linkdet.conditions.machine import LANGUAGE
from linkdet.explain import explain
from linkdet.explain.pair.bytediff import runs
from linkdet.linkers.other_builds import OtherBuild
from linkdet.relink import masks
from linkdet.relink.contents import Contents
from linkdet.relink.stage import Stage
from linkdet.report.explanation import Explanation, Place
from linkdet.report.faults import kind_of
from linkdet.system.mapping import mapped
from linkdet.verdict.hits import COMMAND_LINE, MISSING, Difference, Stretch, joined
from linkdet.verdict.observation import STDOUT, STREAMS, Content, Observation

_MASKED_UP_TO = 32 << 20
_TEXT_SAMPLE = 4096
_MOST_RUNS = 64
_IN_PLACE = ("content", "timestamp", "padding")


class Pair(NamedTuple):
    reference: Content
    divergent: Content
    # The masks that made a difference.
    masks: tuple[str, ...] = ()


class Comparer:
    def __init__(
        self,
        contents: Contents,
        stage: Stage,
        linker: str,
        alias_folder: str,
        builds: Mapping[str, OtherBuild] = {},
    ) -> None:
        self._contents, self._stage, self._builds = contents, stage, builds
        self._own_path = masks.by_own_path(linker, alias_folder)
        self._places: dict[tuple[Content, object], list[Place]] = {}
        # Whether the linker translates its messages and its map.
        self.translates = False
        # In full, with inputs and a picture. The stage must be restored.
        self.explained = functools.cache(self._explained)
        self._uses_plugin = any(word.lstrip("-").startswith("plugin") for word in stage.words)

    def __call__(self, name: str, reference: Observation, seen: Observation) -> list[Difference]:
        sides = reference.outputs[name], seen.outputs[name]
        if any(side.instead for side in sides):
            return [Difference(MISSING)]
        if not all(side in self._contents for side in sides):
            return [Difference("file:content")]
        if _has_other_names(reference, seen) and _is_bitcode(self._contents.path(sides[0])):
            # It packs text into bits, so a name cannot be taken out.
            return [Difference("masked", mask=masks.INPUT_NAMES)]
        pair = self.pair(name, reference, seen)
        found = [Difference("masked", mask=mask) for mask in pair.masks]
        is_for_people = self.is_messages(name) or name == self._stage.map
        if self.translates and LANGUAGE in seen.mix and is_for_people and pair[0] != pair[1]:
            return [Difference("masked", mask=masks.TRANSLATED)]
        differing = self._differing_bytes(pair)
        places, flags = self._places_of(pair, differing), _differing_flags(reference, seen)
        if places and masks.INPUT_NAMES in pair.masks:
            # A digest over the names still differs. With the names in sight, it is only an echo.
            plain = Pair(*sides)
            own = {each.structure for each in self._places_of(plain, self._differing_bytes(plain))}
            places = [place for place in places if place.structure in own]
        for place in places:
            mask = COMMAND_LINE if flags and self._only_flags(place, pair, flags) else None
            stretches = _stretches_of(place, places, differing)
            found.append(Difference(self.key(name, place), place.structure, mask, stretches))
        return found

    def _differing_bytes(self, pair: Pair) -> tuple[Stretch, ...]:
        """Empty unless they are few, in files of one size."""
        if pair.reference.size != pair.divergent.size:
            return ()
        ours, theirs = map(self._contents.path, pair[:2])
        with opened(ours) as left, opened(theirs) as right:
            found = tuple(itertools.islice(runs(left, right), _MOST_RUNS + 1))
        return () if found[_MOST_RUNS:] else found

    def _places_of(self, pair: Pair, differing: tuple[Stretch, ...]) -> list[Place]:
        """A leak gives each link other values in the same bytes, which are explained once."""
        same_pair, same_bytes = (pair.reference, pair.divergent), (pair.reference, differing)
        if places := self._places.get(same_pair) or self._places.get(same_bytes):
            return places
        places = explain(*map(self._contents.path, same_pair), brief=True).places
        is_leak = differing and all(place.cause.change == "content" for place in places)
        self._places[same_bytes if is_leak else same_pair] = places
        return places

    def _explained(self, name: str, reference: Observation, seen: Observation) -> Explanation:
        stage, contents = self._stage, self._contents
        link_map = reference.outputs.get(stage.map) if stage.map and stage.map != name else None
        return explain(
            *map(contents.path, self.pair(name, reference, seen)[:2]),
            link_map=contents.path(link_map) if link_map and link_map in contents else None,
            inputs=[Path(stage.full(each)) for each in stage.read],
        )

    def key(self, name: str, place: Place) -> str:
        if not self.is_messages(name):
            return place.key
        return f"messages:{STREAMS[name]}:{kind_of(place.key).rpartition(':')[2]}"

    def is_messages(self, name: str) -> bool:
        return name in STREAMS and not (name == STDOUT and self._stage.links_to_stdout)

    def pair(self, name: str, reference: Observation, seen: Observation) -> Pair:
        """Give the two outputs without what may differ by design."""
        plain = Pair(reference.outputs[name], seen.outputs[name])
        build = self._builds.get(seen.mix.get(Build.name, ""))
        wanted = self._masks(name, _differing_flags(reference, seen), plain, build)
        most, stage = _MASKED_UP_TO, self._stage
        if build and self._is_compressed_otherwise(name, reference, seen):
            wanted, most = [(masks.COMPRESSION, decompressed), *wanted], MOST_UNPACKED
        elif build and (
            name == stage.map or (self.is_messages(name) and name in stage.streams_with_outputs)
        ):
            resized = [b".comment"] * build.has_own_label
            if self._is_compressed_otherwise(stage.main_output, reference, seen):
                resized += [b".debug_", b".zdebug_"]
            wanted += [(masks.SIZES, masks.without_lines(resized))] if resized else []
        if max(plain.reference.size, plain.divergent.size) > most:
            wanted = []
        if _has_other_names(reference, seen):
            wanted.insert(0, (masks.INPUT_NAMES, self._stage.temporary_names.usual_bytes))
        if not wanted:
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

    def _is_compressed_otherwise(self, name: str, *both: Observation) -> bool:
        sides = [each.outputs.get(name) for each in both]
        paths = [self._contents.path(side) for side in sides if side and side in self._contents]
        return len(paths) == len(both) and is_compressed_otherwise(*paths)

    def _masks(
        self, name: str, flags: list[str], pair: Pair, build: OtherBuild | None
    ) -> list[tuple[str, masks.Mask]]:
        wanted: list[tuple[str, masks.Mask]] = []
        if self._uses_plugin:
            wanted.append((masks.TEMPORARY_NAMES, masks.without_temporary_names))
        stage = self._stage
        is_text = self.is_messages(name) or _is_text(self._contents.path(pair.reference))
        lists_files = is_text or name in stage.dependency_info
        if lists_files and name in (*STREAMS, *stage.named_outputs) and name != stage.main_output:
            wanted.append((masks.PATHS, masks.at_one_path(stage.path, stage.other_path)))
            wanted.append((masks.OWN_PATH, build.as_tested_linker if build else self._own_path))
        if self.is_messages(name):
            wanted += [(masks.REMARKS, masks.without_remarks(flags))] if flags else []
            wanted.append((masks.QUOTES, masks.with_plain_quotes))
            wanted.append((masks.COLOURS, masks.without_colours))
        elif flags and is_text:
            wanted.append((COMMAND_LINE, masks.without_flags(flags)))
        return wanted

    def _only_flags(self, place: Place, pair: Pair, flags: list[str]) -> bool:
        if not place.spans or any(size > _MASKED_UP_TO for _, size in place.spans):
            return False
        mask, sides, has_flags = masks.without_flags(flags), [], False
        with_flags: set[bytes] = set()
        for side, (offset, size) in zip(pair[:2], place.spans, strict=True):
            with mapped(self._contents.path(side)) as data:
                whole = data[offset : offset + size]
            # The padding after the text shrinks as the text grows.
            sides.append(strings := re.findall(rb"[^\0]+", mask(whole)))
            has_flags |= mask(whole) != whole
            with_flags |= {*strings} - {*re.findall(rb"[^\0]+", whole)}
        # Strings may be ordered by their hashes, so one that holds our flags may stand anywhere.
        ours, theirs = (sorted(each, key=with_flags.__contains__) for each in sides)
        return has_flags and ours == theirs


def _stretches_of(
    place: Place, places: list[Place], differing: tuple[Stretch, ...]
) -> tuple[Stretch, ...]:
    """Places in one section share its span. Each has the bytes from its own cause to the next."""
    if not place.spans or place.cause.change not in _IN_PLACE or len(set(place.spans)) > 1:
        return ()
    (start, size), own = place.spans[0], place.cause.offset or 0
    causes = [each.cause.offset or 0 for each in places if each.spans == place.spans]
    first = own if own > min(causes) else start
    end = min((at for at in causes if at > own), default=start + size)
    within = [(max(a, first), min(b, end)) for a, b in differing if a < end and b > first]
    return tuple(joined([(a - start, b - start) for a, b in within]))


def _differing_flags(reference: Observation, seen: Observation) -> list[str]:
    return [] if reference.flags == seen.flags else [*reference.flags, *seen.flags]


def _has_other_names(reference: Observation, seen: Observation) -> bool:
    return reference.mix.get(InputNames.name) != seen.mix.get(InputNames.name)


def _same_temporary_names(ours: bytes, theirs: bytes) -> bool:
    """The driver's own objects have such names too, but they stay the same in every relink."""
    return set(masks.temporary_names(ours)) == set(masks.temporary_names(theirs))


def _is_bitcode(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in BITCODE


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" not in file.read(_TEXT_SAMPLE)
