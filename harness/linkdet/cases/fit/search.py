"""Finding the most of a case that a linker takes, by trying its links with fewer parts.

A part is left out only on proof: the link passes without it, and with it fails every time,
without crashing.
"""

from collections.abc import Iterator, Sequence

from linkdet.cases.case import Case
from linkdet.cases.first_links import link_once
from linkdet.cases.fit.parts import Part, joined, respelled, split, with_lines
from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.linkers.failures import TRIES_FOR_PROOF, is_crash
from linkdet.system.errors import CaseFailed, LinkRejected
from linkdet.system.outcome import Outcome
from linkdet.system.text import one_line

# Among the parts that are left out, this stands for response files as such.
RESPONSE_FILES = "@FILE"


def fitted(workspace: Workspace) -> Case:
    """Return the case as its linker takes it. The workspace is of no use afterwards."""
    case, search = workspace.case, _Search(workspace)
    lines = listed(case.spec.link)
    meant_to_fail = lines[-1:] if case.spec.link_fails else []
    kept = [search.fit(split(line, case)) for line in lines[: len(lines) - len(meant_to_fail)]]
    kept += [search.like_earlier_links(split(line, case)) for line in meant_to_fail]
    if not any(kept):
        raise LinkRejected(f"the linker rejects it: {one_line(search.last_objection)}")
    if kept == [split(line, case) for line in lines]:
        raise CaseFailed("a link failed several times in a row, and then worked")
    lost = [f"link {number} of {case.name}" for number, parts in enumerate(kept, 1) if not parts]
    return with_lines(case, [joined(parts) for parts in kept if parts], [*search.left_out, *lost])


def objection(workspace: Workspace, line: str) -> Outcome | None:
    """Return how the linker refuses a link, however its inputs are listed. A crash is raised."""
    case = respelled(with_lines(workspace.case, [line], ()), workspace.linker.profile)
    outcome = _Search(workspace, [RESPONSE_FILES]).link(split(case.spec.link[0], case))
    return None if outcome.ok else outcome


class _Search:
    def __init__(self, workspace: Workspace, left_out: Sequence[str] = ()) -> None:
        self._workspace = workspace
        self.left_out = list(left_out)
        # The linker's last error, after all the parts that it named were left out.
        self.last_objection = ""

    def fit(self, parts: list[Part]) -> list[Part]:
        """Return the parts that the linker takes; none if nothing of this link can be done."""
        was_proven = RESPONSE_FILES in self.left_out
        kept = self._most_of(parts)
        if RESPONSE_FILES in self.left_out and not was_proven:
            self.left_out.remove(RESPONSE_FILES)
            if kept and not self._passes(kept):
                self.left_out.append(RESPONSE_FILES)
        if kept:
            # Later links need this one's outputs.
            self.link(kept)
        return self._expanded(kept)

    def _most_of(self, parts: list[Part]) -> list[Part]:
        unwanted = self._enough_to_leave_out(parts)
        if unwanted is None:
            return []
        spelt = list(parts)
        # A part may work only once another is back.
        while sum(self._put_back(spelt, unwanted, place) for place in sorted(unwanted)):
            pass
        self.left_out += [str(parts[place]) for place in sorted(unwanted)]
        return _without(spelt, unwanted)

    def like_earlier_links(self, parts: list[Part]) -> list[Part]:
        """Leave out what earlier links had to. A link that is meant to fail cannot be tried."""
        return self._expanded([part for part in parts if str(part) not in self.left_out])

    def _expanded(self, parts: Sequence[Part]) -> list[Part]:
        """Spell out each response file, if this linker has been seen to need that."""
        if RESPONSE_FILES not in self.left_out:
            return list(parts)
        return [
            part._replace(words=tuple((self._workspace.cwd / str(part)[1:]).read_text().split()))
            if _is_response_file(part)
            else part
            for part in parts
        ]

    def _enough_to_leave_out(self, parts: list[Part]) -> set[int] | None:
        """Return places without which the link passes. Some of them may be innocent."""
        unwanted: set[int] = set()
        while not (outcome := self.link(_without(parts, unwanted))).ok:
            errors = _errors(outcome)
            self.last_objection = errors.strip().partition("\n")[0] or "no message"
            optional = [
                at for at, part in enumerate(parts) if at not in unwanted and not part.is_essential
            ]
            if named := {at for at in optional if parts[at].is_named_in(errors)}:
                unwanted |= named
            elif RESPONSE_FILES not in self.left_out and any(map(_is_response_file, parts)):
                # A guess, which `fit` checks in the end.
                self.left_out.append(RESPONSE_FILES)
            else:
                guesses = (unwanted | places for places in _guesses(parts, optional))
                return next((each for each in guesses if self.link(_without(parts, each)).ok), None)
        return unwanted

    def _put_back(self, parts: list[Part], unwanted: set[int], place: int) -> bool:
        for spelling in parts[place].spellings():
            trial = _without([*parts[:place], spelling, *parts[place + 1 :]], unwanted - {place})
            if self._passes(trial):
                parts[place] = spelling
                unwanted.remove(place)
                return True
        return False

    def _passes(self, parts: list[Part]) -> bool:
        return any(self.link(parts).ok for _ in range(TRIES_FOR_PROOF))

    def link(self, parts: list[Part]) -> Outcome:
        line = joined(self._expanded(parts))
        outcome, calls = link_once(self._workspace, line)
        self._workspace.tries.append((line, outcome))
        # A driver hides how the linker ended.
        if is_crash(outcome) or any(is_crash(Outcome(call.status)) for call in calls):
            raise CaseFailed(f"the link `{one_line(line, 200)}` {outcome.describe()}")
        return outcome


def _errors(outcome: Outcome) -> str:
    lines = (outcome.stderr or outcome.stdout)[: 1 << 16].decode(errors="replace").splitlines()
    return "\n".join([line for line in lines if "warning" not in line.lower()] or lines)


def _is_response_file(part: Part) -> bool:
    return part.words[0].startswith("@")


def _guesses(parts: list[Part], optional: list[int]) -> Iterator[set[int]]:
    """What to leave out, the least first. An input is worth more than an option."""
    options = {at for at in optional if not parts[at].is_input}
    inputs = [at for at in optional if parts[at].is_input]
    yield from ({at} for at in sorted(options))
    yield options
    for also in (set(), options) if inputs[1:] else ():
        yield from ({at} | also for at in inputs)
        yield from ({*inputs} - {at} | also for at in inputs)


def _without(parts: Sequence[Part], places: set[int]) -> list[Part]:
    return [part for at, part in enumerate(parts) if at not in places]
