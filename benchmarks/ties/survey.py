"""What each site gets from each bundled case, when the case is linked and not relinked."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from benchmarks.ties.builds import Build
from linkdet.cases.case import Case
from linkdet.report.model import CaseResult
from linkdet.run.linking import ENDS_A_CASE, Linking
from linkdet.run.session import Options, Session, open_session
from linkdet.system.errors import Unsupported
from linkdet.system.folders import scratch_folder
from linkdet.verdict.log import CaseLog


class Input(msgspec.Struct, array_like=True):
    """Of the calls of one site."""

    largest: int = 0
    # The largest in which distinct items tied, and how many tied there.
    largest_tied: int = 0
    ties: int = 0
    # Its container turned out to have an order.
    is_ordered: bool = False


# For each site, what each case that reaches it gives it.
Survey = dict[str, dict[str, Input]]


def survey(build: Build, cases: Iterable[Case], folder: Path) -> Survey:
    """`folder` keeps each case's log, under the digest of its keys."""
    logs, log = folder / "logs" / build.name, folder / f"{build.name}.log"
    logs.mkdir(parents=True, exist_ok=True)
    found: Survey = {}
    linker = build.with_setting(f"log {log}", logs)
    with open_session(Options(linker=str(linker), gpu="off")) as session:
        for case in cases:
            digest = hashlib.sha256(msgspec.json.encode(case.spec)).hexdigest()[:12]
            kept = logs / f"{case.name}.{digest}"
            if not kept.exists():
                log.write_text("")
                kept.write_text(log.read_text() if _links(session, case) else "")
            for line in kept.read_text().splitlines():
                site, size, ties = line.split()
                _add(
                    found.setdefault(site, {}).setdefault(case.name, Input()), int(size), int(ties)
                )
    return found


def linked_once(session: Session, case: Case) -> Case:
    """Return the case as the linker took it, or raise one of `ENDS_A_CASE`."""
    with scratch_folder(session.scratch) as scratch:
        linking = Linking(session, case, CaseLog(name=case.name, bundled=True), scratch)
        return linking.link(CaseResult(name=case.name, status="deterministic")).case


def _links(session: Session, case: Case) -> bool:
    try:
        linked_once(session, case)
    except Unsupported:
        return False
    except ENDS_A_CASE as error:
        print(f"  {case.name} counts for nothing: {str(error)!r:.150}", flush=True)
        return False
    return True


def _add(given: Input, size: int, ties: int) -> None:
    given.largest = max(given.largest, size)
    given.is_ordered |= ties < 0
    if ties > 0 and size > given.largest_tied:
        given.largest_tied, given.ties = size, ties
