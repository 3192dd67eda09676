"""The way from a check run to its workflow run, its artifact, and a finding on your own machine."""

import os
import re
import shlex
from collections.abc import Sequence

from linkdet.github.context import Context
from linkdet.github.publishing.gather import Part
from linkdet.report.groups import grouped

# These come from an artifact, and go into Markdown and a shell command.
_PLAIN = re.compile(r"\w[\w .,+@()/=-]{0,200}", re.ASCII)
_MOST_ARTIFACTS = 3
_FOLDER = "linkdet-out"


def links_markdown(context: Context, parts: Sequence[Part]) -> str:
    runs = [part.origin.run_id for part in parts if _is_number(part.origin.run_id)]
    # Under `workflow_run`, the artifacts belong to the run that tested.
    run_url = context.run_url
    if run_url and runs:
        run_url = f"{run_url.rpartition('/')[0]}/{runs[0]}"
    links = [f"[Workflow run]({run_url})"] if run_url else []
    if run_url and any(part.origin.artifact for part in parts):
        url = os.environ.get("LINKDET_ARTIFACT_URL") or f"{run_url}#artifacts"
        links.append(f"[Artifact, with `report.html` and the bundles]({url})")

    blocks = [" · ".join(links)] if links else []
    if commands := [text for part in parts if (text := _replay(context, part, len(parts) > 1))]:
        script = "\n".join(commands[:_MOST_ARTIFACTS])
        blocks += ["To replay a finding on your own machine:", f"```sh\n{script}\n```"]
    return "\n\n".join(blocks)


def _replay(context: Context, part: Part, one_of_several: bool) -> str:
    bundles = (group.best.finding.bundle for group in grouped(part.report))
    if not (bundle := next(filter(None, bundles), None)):
        return ""
    name, run, folder, lines = part.origin.artifact, part.origin.run_id, _FOLDER, []
    if _PLAIN.fullmatch(name) and _is_number(run):
        folder = f"{_FOLDER}/{name}" if one_of_several else _FOLDER
        options = ["--repo", context.repository, "--name", name, "--dir", folder]
        lines.append(shlex.join(["gh", "run", "download", run, *options]))
    path = f"{folder}/{bundle if _PLAIN.fullmatch(bundle) else 'findings/NAME'}"
    return "\n".join([*lines, shlex.join(["linkdet", "replay", path, "--linker", "YOUR_LINKER"])])


def _is_number(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,20}", text))
