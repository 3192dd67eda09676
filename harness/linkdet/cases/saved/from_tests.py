"""Making a case of each call of one linker by its own tests.

Every call gets a folder. One that cannot be repeated is a skipped case, with the reason.
"""

import contextlib
import dataclasses
import hashlib
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from linkdet.capture.freeze import ROOT, Frozen
from linkdet.capture.record.build import (
    TROUBLE,
    BuildRecorder,
    Recording,
    SeenCall,
    own_environment,
)
from linkdet.capture.record.one_linker import OneLinker
from linkdet.capture.record.outputs import BUILT
from linkdet.cases.saved.cache_sharers import add_cache_sharers
from linkdet.cases.saved.checkable import with_real_output, without_chance
from linkdet.cases.saved.folder import CaseFolder
from linkdet.cases.saved.from_build import SavedCases
from linkdet.cases.saved.names import named
from linkdet.cases.saved.variables import VariableChooser
from linkdet.cases.spec import NOT_KEPT, Recorded, Spec
from linkdet.cases.spec_file import write_spec
from linkdet.command.arguments import parse
from linkdet.command.options import Role
from linkdet.linkers.environment import SECRET
from linkdet.linkers.identify import Linker, identify, locate
from linkdet.native.helpers import load
from linkdet.system.cache import cache_folder
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import remove
from linkdet.system.text import one_line

COMMAND_CASE = "test-command"
_PIPES = ("/dev/stdin", "/dev/fd/", "/proc/self/")
# The tests start the linker, which must not see a token.
_CREDENTIAL = re.compile(rf"{SECRET.pattern}|_(KEY|PAT)(_|$)", re.IGNORECASE)


def record_tests(command: Sequence[str], linker: str, out: Path) -> SavedCases:
    """Run `command` and fill `out`. Raise LinkdetError if it links nothing with `linker`."""
    env = {name: text for name, text in own_environment().items() if not _CREDENTIAL.search(name)}
    with CaseFolder(out) as cases:
        only = OneLinker(locate(linker), cases.store)
        recorder = BuildRecorder(cases.draft, cases.store, only, keep_probes=True)
        recording = recorder.record(command, env)
        # No message quotes the command: it may hold a secret, and reports are published.
        failure = f"failed with exit status {recording.status}" if recording.status else ""
        failure = "was interrupted" if recording.interrupted else failure
        if all(seen.is_query for seen in recording.calls):
            raise LinkdetError(
                f"the test command {failure + ', and ' if failure else ''}never called {linker} to "
                "link. If its tests were up to date, clean them first. Check that they use this "
                "very file, or a copy of it, and not in a container or a daemon"
            )
        # Only now, since the command may have rebuilt it.
        saved = _Saver(cases, identify(linker), recording).save_all()
        if failure:
            problem = f"the test command {failure}. The links that it made are checked"
            write_spec(draft := cases.draft(), Spec(error=problem, recorded=Recorded()))
            cases.add(draft, COMMAND_CASE)
    return saved


class _Saver:
    def __init__(self, cases: CaseFolder, linker: Linker, recording: Recording) -> None:
        self._cases, self._linker, self._recording = cases, linker, recording
        helpers = load(cache_folder(cases.draft()))
        self._variables = VariableChooser(linker.command, recording, helpers)
        # The first case that has each digest of `_content`.
        self._first_with: dict[bytes, str] = {}

    def save_all(self) -> SavedCases:
        saved = SavedCases(self._recording.status, self._recording.interrupted)
        calls = named(self._recording.calls)
        kept = [seen for _, seen in calls if not _why_not_kept(seen)]
        add_cache_sharers(kept)
        for seen in kept:
            with contextlib.suppress(*TROUBLE):
                self._variables.learn(seen, _checkable(seen)[0])
        for name, seen in calls:
            recorded = Recorded(linker=self._linker.sha256, **_place_of(seen))
            reason = _why_not_kept(seen)
            try:
                if not reason:
                    saved.cases.append(self._save(name, seen, recorded))
                    continue
            except TROUBLE as error:
                reason = str(error)
            spec = Spec(skip=NOT_KEPT + one_line(reason), recorded=recorded)
            write_spec(draft := self._cases.draft(), spec)
            saved.warnings.append(f"{self._cases.add(draft, name).name}: {spec.skip}")
        return saved

    def _save(self, name: str, seen: SeenCall, recorded: Recorded) -> Path:
        assert seen.draft
        frozen, recorded.changes = _checkable(seen)
        env, lost = self._variables.choose(seen, frozen)
        recorded.not_comparable = _why_not_comparable(seen, recorded.changes, lost)
        recorded.status = seen.status
        if recorded.not_comparable:
            remove(seen.draft / BUILT)
        else:
            recorded.outputs = {path: each.digest for path, each in seen.written.items()}
        # Only a note, since a test may ask for a crash.
        if seen.crashed:
            recorded.changes.append("the linker crashed when the test made this link")
        frozen = dataclasses.replace(frozen, env=env | frozen.env)
        content = _content(frozen, seen.draft, (seen.status, sorted(seen.written.values())))
        recorded.same_as = self._first_with.get(content)
        case = self._cases.publish(
            seen.draft,
            name,
            frozen,
            self._linker.kind,
            f"The link of {seen.output}",
            link_fails=bool(seen.status) and not (seen.crashed or seen.lost_its_reader),
            timeout=max(Spec().timeout, min(round(20 * seen.seconds), 86400)),
            recorded=recorded,
        )
        self._first_with.setdefault(content, case.name)
        return case


def _why_not_kept(seen: SeenCall) -> str | None:
    if seen.error:
        return seen.error
    if seen.is_query or not seen.call.args or (seen.status == 0 and not seen.has_inputs):
        # What follows `mold -run` is a command, perhaps the test command itself.
        words = seen.call.args[:1] if seen.is_query else seen.call.args
        return f"it links nothing: `{shlex.join(words)[-100:]}`"
    if seen.status is None or (seen.status < 0 and not (seen.crashed or seen.lost_its_reader)):
        return "it was stopped before it ended"
    assert seen.frozen and seen.draft
    # Clearing it between relinks would take the inputs in it away.
    if (seen.draft / seen.frozen.output).is_dir():
        return "its output is a folder"
    pipe = next((name for name in seen.frozen.missing if name.startswith(_PIPES)), None)
    return pipe and f"it reads from a pipe, {pipe}"


def _checkable(seen: SeenCall) -> tuple[Frozen, list[str]]:
    assert seen.frozen
    return without_chance(with_real_output(seen.frozen))


def _why_not_comparable(seen: SeenCall, changes: list[str], lost: list[str]) -> str | None:
    assert seen.frozen
    if changes:
        return changes[0]
    if lost:
        return f"the linker uses the variable {one_line(lost[0])}, which was not kept"
    if "COLLECT_GCC" in seen.frozen.env:
        return "the copy runs its own copy of GCC, in another folder"
    if seen.lost_its_reader:
        return "the test stopped reading what it printed"
    if seen.frozen.missing and not seen.status:
        return f"{one_line(seen.frozen.missing[0])} was not saved"
    return seen.not_comparable and one_line(seen.not_comparable)


def _content(frozen: Frozen, draft: Path, result: object) -> bytes:
    """Return a digest that is equal for links that differ only in the names of their files.

    Equal files share an inode. `result` is what the test's own call gave.
    """
    words: list[object] = []
    for each in parse(frozen.args, frozen.format):
        if each.role in (Role.TEXT, Role.LIBRARY) or not each.value:
            words.append(each.words)
        elif os.path.isfile(path := os.path.join(draft, frozen.cwd, each.value)):
            words.append((each.name, os.stat(path).st_ino))
        else:
            words.append(each.name if each.role in (Role.OUTPUT, Role.WRITE) else each.words)
    found = (os.stat(f"{top}/{name}") for top, _, names in os.walk(draft / ROOT) for name in names)
    files = sorted(status.st_ino for status in found if status.st_size)
    return hashlib.sha256(repr((words, files, frozen.env, result)).encode()).digest()


def _place_of(seen: SeenCall) -> dict[str, Any]:
    """Return the test's file, and the line in it that most likely makes the link."""
    origin = seen.origin
    test = origin and origin.test
    file = test.file if test else origin and origin.script
    if not (file and os.path.isfile(file) and file.isprintable()):
        return {}
    output = re.escape(os.path.basename(seen.output))
    patterns = [rf"-o\s*(\S*/)?{output}(?![\w.-])"]
    if test and test.hint:
        end_of_word = r"(?![\w.-])" if test.hint[-1].isalnum() else ""
        patterns.insert(0, re.escape(test.hint) + end_of_word)
    lines = os.fsdecode(Path(file).read_bytes()).split("\n")
    found = (at for p in patterns for at, line in enumerate(lines, 1) if re.search(p, line))
    return {"file": file, "line": next(found, 1)}
