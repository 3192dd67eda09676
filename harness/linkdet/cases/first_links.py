"""Doing a case's links as it wrote them, and recording each call of the linker."""

import os
import re
import shlex
from dataclasses import replace
from typing import NamedTuple

from linkdet.capture.link import Link
from linkdet.cases.compile import for_target
from linkdet.cases.spec import NOT_KEPT, listed
from linkdet.cases.workspace import Workspace
from linkdet.command.arguments import main_output, parse
from linkdet.linkers.failures import check_disk, is_crash
from linkdet.system import process
from linkdet.system.errors import CaseFailed, LinkdetError, LinkRejected, NotKept, ToolMissing
from linkdet.system.outcome import Outcome
from linkdet.system.snapshot import Listing
from linkdet.system.text import one_line

ATTEMPTS = 4
# A file may grow to this, plus twice the size of the case's inputs.
OUTPUT_LIMIT = 4 << 30


class FailedAsExpected(Exception):
    """The case says that GNU ld cannot link it, and GNU ld could not."""


class LinkerHung(CaseFailed):
    """A first link used up its time."""


class Attempt(NamedTuple):
    # How the driver ended, or the linker if there is no driver.
    outcome: Outcome
    links: list[Link]

    @property
    def is_refusal(self) -> bool:
        """Whether the linker said no, and did not crash."""
        own = Outcome(self.links[-1].status if self.links else 0)
        return bool(own.status) and not (is_crash(own) or is_crash(self.outcome))


def link_case(workspace: Workspace) -> None:
    """Fill `workspace.links`."""
    spec = workspace.case.spec
    if spec.error:
        raise LinkdetError(spec.error)
    lines = listed(spec.link)
    outputs = (workspace.cwd / name for line in lines for name in workspace.named_outputs(line))
    workspace.recorder.start(outputs)
    limit_outputs(workspace.recorder.pristine)
    workspace.result.notes += spec.recorded.changes if spec.recorded else []
    for number, line in enumerate(lines, 1):
        meant_to_fail = spec.link_fails and number == len(lines)
        *failed, last = _attempts(workspace, line, meant_to_fail)
        _check_result(workspace, line, last, meant_to_fail)
        for place, link in enumerate(last.links):
            earlier = (call for attempt in failed for call in attempt.links[place : place + 1])
            link.failed_before = [
                Outcome(call.status, call.stdout, call.stderr) for call in earlier if call.status
            ]
        workspace.links += filter(_has_result, last.links)
    for link in (each for each in workspace.links if each.cache):
        others = (each for each in workspace.links if each.cache == link.cache and each is not link)
        link.cache_sharers = [*workspace.cache_sharers(), *others]
    if _gnu_ld_must_fail(workspace):
        raise CaseFailed('GNU ld links it, but its test.toml says gnu_ld = "fail"')


def _attempts(workspace: Workspace, line: str, meant_to_fail: bool) -> list[Attempt]:
    """Link until an attempt ends as it should. That one is the last."""
    attempts: list[Attempt] = []
    while True:
        attempts.append(attempt := link_once(workspace, line))
        outcome = attempt.outcome
        if outcome.ok:
            return attempts
        check_disk(outcome, workspace.stage)
        if not attempt.links:
            problem = f"the linker was never called: the driver {outcome.describe()}"
            raise ToolMissing(problem) if workspace.case.bundled else LinkdetError(problem)
        if meant_to_fail and attempt.is_refusal:
            return attempts
        if _gnu_ld_must_fail(workspace) and not is_crash(outcome):
            raise FailedAsExpected("GNU ld fails to link it, as its test.toml expects")
        slow = outcome.timed_out or outcome.flooded or outcome.hit_size_limit
        if slow or len(attempts) == ATTEMPTS:
            workspace.tries += ((line, each.outcome) for each in attempts)
            raise _refusal(workspace, line, [each.outcome for each in attempts], attempt.links)


def _check_result(workspace: Workspace, line: str, last: Attempt, meant_to_fail: bool) -> None:
    shown = one_line(line, 200)
    if not any(link.tool == workspace.case.spec.tool for link in last.links):
        raise LinkdetError(f"the driver never called the linker under test in `{shown}`")
    outputs = [workspace.cwd / name for name in workspace.named_outputs(line)]
    # A linker that forks may exit with status 0 although its child has crashed.
    if is_crash(last.outcome) and not all(map(os.path.lexists, outputs)):
        raise CaseFailed(f"the link `{shown}` crashed, though it {last.outcome.describe()}")
    if meant_to_fail and last.outcome.ok:
        if _was_recorded_with_this_linker(workspace):
            workspace.result.notes.append("the test's link failed, but its copy links")
        elif _is_foreign(workspace) or workspace.case.bundled:
            raise LinkRejected("it is meant to fail, and this linker accepts it")
        else:
            raise CaseFailed(f"the link `{shown}` works, but its test.toml says that it fails")
    if not any(map(_has_result, last.links)):
        problem = "the linker exited with status 0 but wrote no output in the case's folder"
        if _was_recorded_with_this_linker(workspace):
            raise NotKept(NOT_KEPT + problem)
        raise LinkdetError(f"{problem}: `{shown}`")


def _has_result(link: Link) -> bool:
    to_stdout = link.stdout and main_output(parse(link.args), "elf") in ("-", "/dev/stdout")
    return bool(link.written or link.status or to_stdout)


def _gnu_ld_must_fail(workspace: Workspace) -> bool:
    return workspace.case.spec.gnu_ld == "fail" and workspace.linker.kind == "gnu-ld"


def _was_recorded_with_this_linker(workspace: Workspace) -> bool:
    """If so, and the link ends otherwise than in its test, the fault is the copy's."""
    recorded = workspace.case.spec.recorded
    return bool(recorded and recorded.linker == workspace.linker.sha256)


def _is_foreign(workspace: Workspace) -> bool:
    return workspace.case.spec.captured_from not in (None, workspace.linker.kind)


def limit_outputs(inputs: Listing) -> None:
    process.limit_file_size(OUTPUT_LIMIT + 2 * sum(size for _, size, _ in inputs.values()))


def link_once(workspace: Workspace, line: str) -> Attempt:
    args = [workspace.expand(word) for word in shlex.split(line)]
    recorder = workspace.recorder
    if driver := workspace.case.spec.driver:
        command = shlex.split(for_target(driver, workspace))
        # The first -B wins, so ours goes before the case's own arguments.
        hook = [f"-B{recorder.folder}/"]
        if os.path.basename(command[0]) == "nvcc":
            hook = ["-Xcompiler", *hook]
        env = {"COMPILER_PATH": str(recorder.folder)}
        outcome = workspace.run([*command, *hook, *args], env=env)
    else:
        tool = workspace.case.spec.tool
        program = [recorder.tools[tool]] if tool else workspace.linker.command
        outcome = recorder.record_link(
            args,
            str(workspace.cwd),
            workspace.env,
            lambda own: workspace.run([*program, *own]),
            tool,
        )
    links = recorder.collect()
    workspace.result.links += len(links)
    return Attempt(outcome, links)


def _refusal(
    workspace: Workspace, line: str, failures: list[Outcome], links: list[Link]
) -> Exception:
    case, linker = workspace.case, workspace.linker
    # A driver hides how the linker ended.
    own_ending = Outcome(links[-1].status)
    crash = next(filter(is_crash, failures), None)
    if is_crash(own_ending) and not crash:
        crash = replace(failures[-1], status=own_ending.status)
    outcome = crash or failures[-1]
    problem = f"the link `{one_line(line, 200)}` {outcome.describe()}"
    if outcome.timed_out:
        advice = "If it is only slow, raise `timeout` in the case's test.toml."
        return LinkerHung(f"the linker hangs: {problem}\n{advice}", one_line(line, 200))
    said = outcome.stderr[: 1 << 16].splitlines()
    admission = linker.profile.unimplemented.encode()
    if admission and (gap := [text for text in said if re.search(admission, text)]):
        return LinkRejected(one_line(gap[0].strip()))
    first = one_line(next((text for text in said if b"warning" not in text), b"no message").strip())
    if not crash and _was_recorded_with_this_linker(workspace):
        return NotKept(f"{NOT_KEPT}the test's link worked, but its copy does not: {first}")
    if not crash and (case.bundled or _is_foreign(workspace)):
        return LinkRejected(f"the linker rejects it: {first}")
    return CaseFailed(problem)
