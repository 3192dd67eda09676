"""Doing a case's links as it wrote them, and recording each call of the linker."""

import os
import shlex

from linkdet.capture.link import Link
from linkdet.capture.shim import Call
from linkdet.cases.compile import for_target
from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.linkers.failures import check_disk, is_crash
from linkdet.system import process
from linkdet.system.errors import CaseFailed, CaseSkipped, LinkdetError
from linkdet.system.snapshot import Listing
from linkdet.system.text import one_line

ATTEMPTS = 4
# A file may grow to this, plus twice the size of the case's inputs.
OUTPUT_LIMIT = 4 << 30


class LinkRejected(CaseSkipped):
    """The linker said no, and the case is not one that it must be able to link."""


class FailedAsExpected(Exception):
    """The case says that GNU ld cannot link it, and GNU ld could not."""


class LinkerHung(CaseFailed):
    """A first link used up its time."""


def link_case(workspace: Workspace) -> list[process.Outcome]:
    """Fill `workspace.links`. Return the failures that did not happen again on another attempt."""
    spec = workspace.case.spec
    outputs = {
        line: [workspace.cwd / name for name in workspace.named_outputs(line)]
        for line in listed(spec.link)
    }
    workspace.recorder.start(path for paths in outputs.values() for path in paths)
    limit_outputs(workspace.recorder.pristine)
    flukes: list[process.Outcome] = []
    must_fail = spec.gnu_ld == "fail" and workspace.linker.kind == "gnu-ld"
    for line in listed(spec.link):
        failures = []
        failed_calls: list[tuple[int, Link]] = []
        while not (attempt := _link_once(workspace, line))[0].ok:
            outcome, links = attempt
            failures.append(outcome)
            failed_calls += [(place, link) for place, link in enumerate(links) if link.status]
            check_disk(outcome, workspace.stage)
            if not links:
                raise _never_called(workspace, f"the driver {outcome.describe()}")
            if must_fail and not is_crash(outcome):
                raise FailedAsExpected("GNU ld fails to link it, as its test.toml expects")
            slow = outcome.timed_out or outcome.flooded or "size limit" in outcome.ending()
            if slow or len(failures) == ATTEMPTS:
                raise _refusal(workspace, line, failures, links)
        if not any(link.tool is None for link in attempt[1]):
            raise LinkdetError(f"the driver never called the linker under test in `{line[:200]}`")
        # A linker that forks may exit with status 0 although its child has crashed.
        if is_crash(attempt[0]) and not all(map(os.path.lexists, outputs[line])):
            said = attempt[0].describe()
            raise CaseFailed(f"the link `{one_line(line, 200)}` crashed, though it {said}")
        if not any(link.written for link in attempt[1]):
            raise LinkdetError(
                f"the linker exited with status 0 but wrote no output in the case's folder: "
                f"`{line[:200]}`"
            )
        for place, link in enumerate(attempt[1]):
            link.failed_before = [
                process.Outcome(failed.status, failed.stdout, failed.stderr)
                for failed_place, failed in failed_calls
                if failed_place == place
            ]
        workspace.links += [link for link in attempt[1] if link.written]
        flukes += failures
    if must_fail:
        raise CaseFailed('GNU ld links it, but its test.toml says gnu_ld = "fail"')
    return flukes


def limit_outputs(inputs: Listing) -> None:
    process.limit_file_size(OUTPUT_LIMIT + 2 * sum(size for _, size, _ in inputs.values()))


def _link_once(workspace: Workspace, line: str) -> tuple[process.Outcome, list[Link]]:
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
        outcomes: list[process.Outcome] = []

        def perform() -> process.Outcome:
            outcomes.append(workspace.run([*workspace.linker.command, *args]))
            return outcomes[0]

        recorder.record(Call("ld", args, str(workspace.cwd), workspace.env), perform)
        outcome = outcomes[0]
    links = recorder.collect()
    workspace.result.links += len(links)
    return outcome, links


def _never_called(workspace: Workspace, why: str) -> Exception:
    problem = f"the linker was never called: {why}"
    return CaseSkipped(problem) if workspace.case.bundled else LinkdetError(problem)


def _refusal(
    workspace: Workspace, line: str, failures: list[process.Outcome], links: list[Link]
) -> Exception:
    case, linker = workspace.case, workspace.linker
    # A driver hides how the linker ended.
    own_ending = process.Outcome(links[-1].status)
    crash = next(filter(is_crash, failures), None)
    outcome = crash or failures[-1]
    if is_crash(own_ending) and not crash:
        outcome.status, crash = own_ending.status, outcome
    problem = f"the link `{one_line(line, 200)}` {outcome.describe()}"
    if outcome.timed_out:
        return LinkerHung(
            f"{problem}\nIf it is only slow, raise `timeout` in the case's test.toml."
        )
    said = outcome.stderr[: 1 << 16].splitlines()
    if linker.kind == "qld" and (gap := [text for text in said if b"not implemented yet" in text]):
        return LinkRejected(one_line(gap[0].strip()))
    foreign = case.spec.captured_from not in (None, linker.kind)
    if not crash and (case.bundled or foreign):
        first = next((text for text in said if b"warning" not in text), b"no message")
        return LinkRejected(f"the linker rejects it: {one_line(first.strip())}")
    return CaseFailed(problem)
