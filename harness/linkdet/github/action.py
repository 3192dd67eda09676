"""The two steps of action.yml. `run` starts the linker and has no token; `publish` is the reverse.

The `run` step always leaves a report, so that a run that could not start still turns the check red.
"""

import os
import re
import signal
import sys
from collections import deque
from pathlib import Path

from linkdet import cli
from linkdet.github import out_folder, runner
from linkdet.github.host import run_on_host
from linkdet.github.inputs import Inputs
from linkdet.github.mounts import with_linkers_found
from linkdet.report.load import REPORT_NAME, error_report, load_report
from linkdet.report.merge import save
from linkdet.report.model import EXIT_STATUS, Report
from linkdet.system.errors import LinkdetError
from linkdet.system.text import printable

_KILLED = 128 + signal.SIGKILL


def run_step(inputs: Inputs) -> int:
    try:
        inputs.mode()
        out = out_folder.prepare(inputs.text("out"))
        report = _run(inputs, out)
    except (LinkdetError, OSError) as error:
        runner.annotate("failure", str(error), title="linkdet")
        report = error_report(str(error))
        out = out_folder.prepare("")
        save(report, out)

    shard = re.sub(r"[^0-9/]", "", inputs.text("shard")).replace("/", "-of-")
    artifact = inputs.text("artifact-name")
    runner.set_outputs(
        {
            **runner.result_outputs(report),
            "out": out,
            "report": out / REPORT_NAME,
            "artifact": f"{artifact}-{shard}" if artifact and shard else artifact,
        }
    )
    if inputs.text("mode").lower() != "run":
        return 0
    runner.write_summary(report, [])
    # Whether the run as a whole tested anything shows only when its shards are merged.
    idle = report.shard and not report.error and all(c.status == "skipped" for c in report.cases)
    return 0 if idle else EXIT_STATUS[report.verdict]


def _run(inputs: Inputs, out: Path) -> Report:
    last_lines: deque[str] = deque(maxlen=3)

    def log(chunk: bytes) -> None:
        last_lines.append(printable(chunk, 20_000))
        print(last_lines[-1], end="", flush=True)

    launch = run_on_host
    if inputs.flag("container"):
        from linkdet.github.container import run_in_container

        launch, inputs = run_in_container, with_linkers_found(inputs)
    try:
        with runner.commands_stopped():
            status = launch(inputs, out, log)
    finally:
        out_folder.disarm(out)

    if status == _KILLED:
        raise LinkdetError("linkdet was killed; if it ran out of memory, raise `memory`")
    if not (out / REPORT_NAME).exists():
        raise LinkdetError(f"linkdet exited {status} with no report:\n{''.join(last_lines)}")
    report = load_report(out)
    # The linker can write to the folder too, but it cannot choose linkdet's exit status.
    if status != EXIT_STATUS[report.verdict]:
        raise LinkdetError(f"linkdet exited {status}, but its report says {report.verdict}")
    return report


def publish_step(inputs: Inputs) -> int:
    options = [f"--check-name={inputs.text('check-name')}"]
    folders = inputs.lines("reports")
    if not folders:
        raise LinkdetError("`mode: publish` needs the input `reports`")
    if inputs.text("mode").lower() == "publish":
        out = out_folder.prepare(inputs.text("out"))
        options.append(f"--out={out}")
        runner.set_outputs({"report": out / REPORT_NAME})
    return cli.main(["publish", *options, "--", *folders])


def main(step: str) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        return {"run": run_step, "publish": publish_step}[step](Inputs(os.environ))
    except (LinkdetError, OSError) as error:
        runner.annotate("failure", str(error), title="linkdet")
    except KeyboardInterrupt:
        print("linkdet: cancelled", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
