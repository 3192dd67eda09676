"""Finding the most of a case that a linker takes, by trying its links with fewer parts.

A part is left out only on proof: the link passes without it, and with it fails every time, in
the same way, and without crashing.
"""

import re
from collections.abc import Iterator, Sequence

from linkdet.cases.case import Case
from linkdet.cases.first_links import link_once
from linkdet.cases.fit.parts import Part, joined, split, with_lines
from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.linkers.failures import is_crash
from linkdet.linkers.trivial_link import steady_error
from linkdet.system.errors import CaseFailed
from linkdet.system.process import Outcome
from linkdet.system.text import one_line

RESPONSE_FILES = "@FILE"
# A linker that has yet another objection after so many will not take the link.
_MOST_UNNAMED_OBJECTIONS = 6


def fitted(workspace: Workspace) -> Case | None:
    """Return the case as its linker takes it, or None. The workspace is of no use afterwards."""
    case, search = workspace.case, _Search(workspace)
    lines = listed(case.spec.link)
    meant_to_fail = lines[-1:] if case.spec.link_fails else []
    kept = [search.fit(split(line, case)) for line in lines[: len(lines) - len(meant_to_fail)]]
    kept += [search.without_response_files(split(line, case)) for line in meant_to_fail]
    if not any(kept):
        return None
    lost = [f"link {number} of {case.name}" for number, parts in enumerate(kept, 1) if not parts]
    return with_lines(case, [joined(parts) for parts in kept if parts], [*search.left_out, *lost])


class _Search:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.left_out: list[str] = []

    def fit(self, parts: list[Part]) -> list[Part]:
        """Return no parts if nothing of this link can be done."""
        unwanted = self._enough_to_leave_out(parts)
        if unwanted is None:
            return []
        parts = list(parts)
        for place in sorted(unwanted):
            part, others = parts[place], unwanted - {place}
            for spelling in part.spellings():
                parts[place] = spelling
                if not self._is_refused(_without(parts, others)):
                    unwanted = others
                    break
            else:
                self.left_out.append(str(part))
        kept = self.without_response_files(_without(parts, unwanted))
        # Later links need this one's outputs.
        self._link(kept)
        return kept

    def without_response_files(self, parts: Sequence[Part]) -> list[Part]:
        """Spell out the files that each lists, if this linker has been seen to need that."""
        if RESPONSE_FILES not in self.left_out:
            return list(parts)
        return [
            part._replace(words=tuple((self._workspace.cwd / name[1:]).read_text().split()))
            if (name := part.words[0]).startswith("@")
            else part
            for part in parts
        ]

    def _enough_to_leave_out(self, parts: list[Part]) -> set[int] | None:
        """Return places without which the link passes. Some of them may be innocent."""
        unwanted: set[int] = set()
        unnamed = 0
        while (objection := self._objection(_without(parts, unwanted))) is not None:
            left = [at for at, part in enumerate(parts) if at not in unwanted]
            optional = [at for at in left if not parts[at].is_essential]
            if named := {at for at in optional if parts[at].is_named_in(objection)}:
                unwanted |= named
            elif not self._blames_response_files(_without(parts, unwanted), objection):
                unnamed += 1
                if sum(parts[at].is_input for at in left) == 1:
                    optional = [at for at in optional if not parts[at].is_input]
                culprit = self._culprit(parts, unwanted, optional, objection)
                if not culprit or unnamed > _MOST_UNNAMED_OBJECTIONS:
                    return None
                unwanted |= culprit
        return unwanted

    def _blames_response_files(self, parts: list[Part], objection: str) -> bool:
        if RESPONSE_FILES in self.left_out or not any(str(each)[0] == "@" for each in parts):
            return False
        self.left_out.append(RESPONSE_FILES)
        if self._objection(parts) == objection:
            self.left_out.remove(RESPONSE_FILES)
        return RESPONSE_FILES in self.left_out

    def _culprit(
        self, parts: list[Part], unwanted: set[int], optional: list[int], objection: str
    ) -> set[int] | None:
        """Return what ends the objection: best of all, without bringing another."""
        second_best = None
        for places in _candidates(parts, optional):
            now = self._objection(_without(parts, unwanted | places))
            if now is None:
                return places
            if now != objection:
                second_best = second_best or places
        return second_best

    def _is_refused(self, parts: list[Part]) -> bool:
        return steady_error(lambda: self._link(parts)) is not None

    def _objection(self, parts: list[Part]) -> str | None:
        """Return the linker's errors, without what changes from one try to the next."""
        outcome = self._link(parts)
        if outcome.ok:
            return None
        lines = (outcome.stderr or outcome.stdout)[: 1 << 16].decode(errors="replace").splitlines()
        errors = [line for line in lines if "warning" not in line.lower()] or lines
        return "\n".join(sorted({re.sub(r"\b\d+\b|0x\w+", "", line) for line in errors[:40]}))

    def _link(self, parts: list[Part]) -> Outcome:
        line = joined(self.without_response_files(parts))
        outcome, calls = link_once(self._workspace, line)
        # A driver hides how the linker ended.
        if is_crash(outcome) or any(is_crash(Outcome(call.status)) for call in calls):
            raise CaseFailed(f"the link `{one_line(line, 200)}` {outcome.describe()}")
        return outcome


def _candidates(parts: list[Part], optional: list[int]) -> Iterator[set[int]]:
    """Each option alone, then all options, and only then each input."""
    options = [at for at in optional if not parts[at].is_input]
    yield from ({at} for at in options)
    if options[1:]:
        yield set(options)
    yield from ({at} for at in optional if parts[at].is_input)


def _without(parts: Sequence[Part], places: set[int]) -> list[Part]:
    return [part for at, part in enumerate(parts) if at not in places]
