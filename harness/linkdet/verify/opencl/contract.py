"""Judging a host program that checks OpenCL drivers against the specification.

It prints PLATFORM, CHECK, SPECIFIED and SEEN, between tabs. Drivers deviate on their own, so the
linker is blamed only where the same program, linked by the system's linker, sees something else.
"""

from collections import defaultdict
from typing import NamedTuple

from linkdet.cases.gpu_spec import Contract
from linkdet.cases.workspace import Workspace
from linkdet.report.model import Finding
from linkdet.system.errors import CaseFailed, GpuToolMissing
from linkdet.system.text import one_line, plural
from linkdet.verify.opencl.cache import Cache, building_in, keep_for_relinking

_UNTRIED = "-"


class Row(NamedTuple):
    platform: str
    check: str
    specified: str
    seen: str

    def __str__(self) -> str:
        return f"{self.check}: {self.seen}, specified {self.specified}"


def check_contract(workspace: Workspace, contract: Contract) -> None:
    try:
        cache = Cache(workspace.private / "contract")
        control = _rows(workspace, contract.control, cache, control=True)
    except CaseFailed as failure:
        problem = f"the checks fail with the system's linker: {failure}"
        raise (GpuToolMissing if workspace.case.bundled else CaseFailed)(problem) from None
    cache = Cache(workspace.stage / "pocl-contract")
    rows = _rows(workspace, contract.program, cache, control=False)
    if lost := [row for row in control if row not in rows]:
        now = next((str(row) for row in rows if row[:2] == lost[0][:2]), "it is missing")
        raise CaseFailed(
            f"{lost[0].platform}: {plural(len(lost), 'check')} changed; "
            f"the system's linker gives `{lost[0]}`, and with the linker under test: {now}"
        )
    keep_for_relinking(workspace, cache)
    if not cache.links:
        workspace.result.notes.append("no driver called the linker for a kernel")
    platforms = defaultdict(list)
    for row in control:
        platforms[row.platform].append(row)
    for platform, own in platforms.items():
        _report(workspace, platform, own)


def _rows(workspace: Workspace, command: str, cache: Cache, *, control: bool) -> list[Row]:
    with building_in(workspace, cache, control=control):
        outcome = workspace.run(["sh", "-c", command])
        if not outcome.ok:
            raise CaseFailed(f"`{command}` {outcome.describe()}")
    lines = (line.split(b"\t") for line in outcome.stdout.splitlines())
    rows = [Row(*map(one_line, fields)) for fields in lines if len(fields) == len(Row._fields)]
    if all(row.seen == _UNTRIED for row in rows):
        raise CaseFailed(f"`{command}` checked no OpenCL platform")
    return rows


def _report(workspace: Workspace, platform: str, rows: list[Row]) -> None:
    tried = [row for row in rows if row.seen != _UNTRIED]
    untried = "; ".join(row.check for row in rows if row.seen == _UNTRIED)
    workspace.result.notes.append(
        f"{platform}: {plural(len(tried), 'check')}" + (untried and f" (not tried: {untried})")
    )
    if deviations := [row for row in tried if row.seen != row.specified]:
        headline = f"deviates from the specification in {plural(len(deviations), 'check')}"
        workspace.result.findings.append(
            Finding(
                kind="messages",
                level="notice",
                tool=platform,
                message="\n".join([headline, *map(str, deviations)]),
                key="opencl:driver-deviation",
                excused="the driver's own: it does the same with the system's linker",
            )
        )
