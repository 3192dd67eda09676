"""The steps of action.yml. `run` starts the linker and has no token; `publish` is the reverse.

The `run` step always leaves a report, so that a run that could not start still turns the check red.
"""

import os
import signal
import sys
from collections import deque
from pathlib import Path

from msgspec.structs import replace

from linkdet.cases.saved.from_tests import COMMAND_CASE
from linkdet.github import names, out_folder, runner
from linkdet.github.event import Event
from linkdet.github.host import capture_tests, run_on_host
from linkdet.github.inputs import FLAG_OPTIONS, RUN_ONLY, Inputs
from linkdet.github.origin import ORIGIN_NAME, Origin, origin_here, refuse_other_code, tested_commit
from linkdet.github.repository.change import Change, find_change
from linkdet.github.repository.checkout import Checkout, find_checkouts
from linkdet.report.load import REPORT_NAME, error_report, load_report
from linkdet.report.merge import save
from linkdet.report.model import EXIT_STATUS, Report
from linkdet.system.errors import LinkdetError, discard_if_closed, error_text
from linkdet.system.owned import lending
from linkdet.system.stored_names import store_names
from linkdet.system.text import printable

_KILLED = 128 + signal.SIGKILL


class _Log:
    """Prints what linkdet writes, and keeps the end of it for an error message."""

    def __init__(self) -> None:
        self._last: deque[str] = deque(maxlen=3)

    def __call__(self, chunk: bytes) -> None:
        self._last.append(printable(chunk, 20_000))
        print(self._last[-1], end="", flush=True)

    def last_lines(self) -> str:
        return "".join(self._last)


def retry_step(inputs: Inputs) -> int:
    """Leave an error report, so that the earlier attempt's cannot count if this one breaks off."""
    out = out_folder.prepare("")
    unfinished = f"attempt {names.attempt()} at shard {inputs.text('shard')} did not finish"
    _hand_over(inputs, _saved_error(unfinished, out), Origin(), out)
    return 0


def run_step(inputs: Inputs) -> int:
    try:
        inputs.mode()
        out = out_folder.prepare(inputs.text("out"))
        report, origin = _run(inputs, out)
    except Exception as error:
        runner.annotate("failure", text := error_text(error), title="linkdet")
        out = out_folder.prepare("")
        report, origin = _saved_error(text, out), Origin()

    _hand_over(inputs, report, origin, out)
    if inputs.text("mode").lower() != "run":
        return 0
    runner.write_summary(report, [])
    # Whether the run as a whole tested anything shows only when its shards are merged.
    idle = report.shard and not report.error and all(c.status == "skipped" for c in report.cases)
    return 0 if idle else EXIT_STATUS[report.verdict]


def _saved_error(error: str, out: Path) -> Report:
    report = error_report(error)
    save(report, out)
    return report


def _hand_over(inputs: Inputs, report: Report, origin: Origin, out: Path) -> None:
    """Save the origin and set the outputs, for the steps that upload and publish."""
    artifact = names.artifact_name(inputs)
    replace(
        origin,
        run_id=os.environ.get("GITHUB_RUN_ID", ""),
        part=[os.environ.get("GITHUB_JOB", ""), *names.leg(inputs), inputs.text("shard")],
        attempt=names.attempt(),
        artifact=artifact,
    ).save(out)
    paths = {"out": out, "report": out / REPORT_NAME}
    runner.set_outputs({**runner.result_outputs(report), **paths, "artifact": artifact})


def _run(inputs: Inputs, out: Path) -> tuple[Report, Origin]:
    workspace, event = Path.cwd(), Event.from_environment()
    checkouts = find_checkouts(workspace, event, workspace / inputs.command("linker")[0])
    refuse_other_code(tested_commit(checkouts, event), event)
    with runner.scratch_folder() as scratch:
        change = None
        if inputs.mode() == "hunt":
            inputs = _for_hunting(inputs)
        elif not inputs.text("diff"):
            inputs, change = _with_change(inputs, checkouts, event, scratch / "change.diff")
        if inputs.text("tests"):
            # Bad input is refused before the tests take their time.
            inputs.run_arguments(out)
            inputs = _with_tests(inputs, scratch / "tests")
        report = _launch(inputs, out)
    return report, origin_here(report, workspace, event, checkouts, change)


def _for_hunting(inputs: Inputs) -> Inputs:
    """Drop the inputs that a hunt ignores: it makes its own cases, and has no change to reach."""
    unused = [name for name in RUN_ONLY if inputs.text(name) not in ("", "false")]
    if unused:
        runner.annotate("notice", f"`mode: hunt` ignores {', '.join(unused)}", title="linkdet")
    for name in unused:
        inputs = inputs.replacing(name, "false" if name in FLAG_OPTIONS else "")
    return inputs


def _with_change(
    inputs: Inputs, checkouts: list[Checkout], event: Event, file: Path
) -> tuple[Inputs, Change | None]:
    """Write the event's change to `file`, and make that the input `diff`."""
    change = None
    try:
        if event.base and not checkouts and inputs.flag("require-reach"):
            raise LinkdetError("the workspace has no checkout of this repository")
        change = find_change(checkouts[0], event) if checkouts else None
        if change and (text := change.text()):
            file.write_bytes(os.fsencode(text))
            return inputs.replacing("diff", str(file)), change
    except LinkdetError as error:
        message = f"Cannot tell whether the changed code ran: {error}"
        if inputs.flag("require-reach"):
            raise LinkdetError(message) from error
        runner.annotate("notice", message, title="linkdet")
    # A scheduled run has no change, and so none that went unreached.
    return inputs.replacing("require-reach", "false"), change


def _with_tests(inputs: Inputs, folder: Path) -> Inputs:
    # If the tests fail, a case among the others says so. What they print may hold a secret, so it
    # stays in the job's log, where the runner hides those.
    status = capture_tests(inputs, folder, _Log())
    if not folder.is_dir():
        raise LinkdetError(f"input `tests`: exit status {status}, and no link; see the log")
    if status and not (folder / COMMAND_CASE).is_dir():
        raise LinkdetError("input `tests`: saving its links broke off; see the log")
    return inputs.replacing("fixtures", "\n".join([*inputs.lines("fixtures"), str(folder)]))


def _launch(inputs: Inputs, out: Path) -> Report:
    log, launch = _Log(), run_on_host
    if inputs.flag("container"):
        from linkdet.github.sandbox.container import run_in_container

        launch = run_in_container
    # The artifact upload follows symlinks on the runner, where they could name its secrets.
    with lending(out, reserved=ORIGIN_NAME):
        status = launch(inputs, out, log)
    store_names(out)

    if status == _KILLED:
        raise LinkdetError("linkdet was killed; if it ran out of memory, raise `memory`")
    if not (out / REPORT_NAME).exists():
        raise LinkdetError(f"linkdet exited {status} with no report:\n{log.last_lines()}")
    report = load_report(out)
    # The linker can write to the folder too, but it cannot choose linkdet's exit status.
    if status != EXIT_STATUS[report.verdict]:
        raise LinkdetError(f"linkdet exited {status}, but its report says {report.verdict}")
    return report


def publish_step(inputs: Inputs) -> int:
    from linkdet.github.publish import publish_folders

    folders, out = [Path(line) for line in inputs.lines("reports")], None
    if not folders:
        raise LinkdetError("`mode: publish` needs the input `reports`")
    if inputs.text("mode").lower() == "publish":
        out = out_folder.prepare(inputs.text("out"))
        runner.set_outputs({"report": out / REPORT_NAME})
    return publish_folders(folders, names.check_name(inputs), out)


def main(step: str) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    steps = {"retry": retry_step, "run": run_step, "publish": publish_step}
    try:
        return steps[step](Inputs(os.environ))
    except KeyboardInterrupt:
        print("linkdet: cancelled", file=sys.stderr)
    except BaseException as error:
        with discard_if_closed(sys.stdout):
            runner.annotate("failure", error_text(error), title="linkdet")
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
