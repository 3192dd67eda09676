"""Making a case of each link of a build, whichever linker it uses."""

import functools
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.capture.record.build import TROUBLE, BuildRecorder, SeenCall, own_environment
from linkdet.capture.record.random_names import RANDOM_NAME
from linkdet.cases.saved.cache_sharers import add_cache_sharers
from linkdet.cases.saved.checkable import with_real_output
from linkdet.cases.saved.folder import CaseFolder
from linkdet.linkers.identify import identify
from linkdet.system.errors import LinkdetError

CHECKSUM_FILE = "built.sha256"


@dataclass
class SavedCases:
    """What a build gave. Each message names the link that it is about."""

    status: int = 0
    interrupted: bool = False
    cases: list[Path] = field(default_factory=list)
    # How many links were left out on purpose, by reason.
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def capture(
    command: Sequence[str], out: Path, linker_names: Sequence[str] = (), keep_probes: bool = False
) -> SavedCases:
    with CaseFolder(out) as cases:
        recorder = BuildRecorder(cases.draft, cases.store, None, linker_names, keep_probes)
        recording = recorder.record(command, own_environment())
        saved = SavedCases(recording.status, recording.interrupted)
        links = [seen for seen in recording.calls if seen.has_inputs and not seen.is_query]
        add_cache_sharers([seen for seen in links if not _why_left_out(seen)])
        # Named only now, so that the order of a parallel build does not decide the names.
        for seen in sorted(links, key=lambda seen: (seen.output, seen.number)):
            try:
                if reason := _why_left_out(seen):
                    saved.left_out[reason] += 1
                else:
                    _save(seen, cases, saved)
            except TROUBLE as error:
                saved.errors.append(f"{seen.output or 'a link'}: {error}")
    return saved


def _why_left_out(seen: SeenCall) -> str | None:
    if seen.is_probe:
        return "configure probe"
    if seen.crashed or (seen.error and seen.status is None):
        return None
    if seen.status:
        return "failed link"
    return None if seen.wrote_output else "unfinished link"


def _save(seen: SeenCall, cases: CaseFolder, saved: SavedCases) -> None:
    if seen.error or not (seen.frozen and seen.draft):
        raise LinkdetError(seen.error)
    frozen, program = with_real_output(seen.frozen), seen.call.program
    if seen.output_sha256:
        line = f"{seen.output_sha256}  {frozen.output}\n"
        (seen.draft / CHECKSUM_FILE).write_bytes(os.fsencode(line))
    name, description = os.path.basename(seen.output), f"The link of {seen.output}"
    if os.path.basename(program) == "nvlink":
        name, keys = RANDOM_NAME.sub("", name), {"tool": "nvlink", "format": None, "machine": None}
        case = cases.publish(seen.draft, name, frozen, "nvlink", description, **keys)
    else:
        case = cases.publish(seen.draft, name, frozen, _kind_of(program), description)
    saved.cases.append(case)
    if frozen.missing:
        absent = ", ".join(dict.fromkeys(frozen.missing))
        saved.warnings.append(f"{case} may not replay: could not save {absent}")


@functools.cache
def _kind_of(program: str) -> str:
    try:
        return identify(program).kind
    except (LinkdetError, OSError):  # the build made its own linker, and has removed it
        return "unknown"
