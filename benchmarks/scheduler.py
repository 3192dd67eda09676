"""What the scheduler finds sooner, and what it costs."""

import contextlib
import itertools
import math
import os
import resource
import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import known_bug
from benchmarks.known_bugs import AFFECTED, RACES
from benchmarks.measure import say
from linkdet.cases.case import Case, load_cases
from linkdet.cases.discover import bundled_folder, discover
from linkdet.conditions.schedule import AIMED, EVEN, EXPLORED, TEAM, Scheduling
from linkdet.conditions.threads import Threads
from linkdet.plan.rotation import Rotation
from linkdet.races.history import RealHistory
from linkdet.races.race import trace_race
from linkdet.relink.relinker import Relinker
from linkdet.relink.stage import Stage
from linkdet.report.losses import LossKind
from linkdet.report.model import CaseResult
from linkdet.run.linking import Linking
from linkdet.run.session import Options, Session, open_session
from linkdet.system import process
from linkdet.system.errors import CaseFailed, CaseSkipped
from linkdet.system.folders import scratch_folder
from linkdet.verdict.log import CaseLog

SEEDS = int(os.environ.get("SEEDS", "10"))
# Of the bundled cases, every so many are measured.
EVERY = 12
MOST_LINKS = 174
LINKERS = ("ld.lld-22", "mold-2.40.4", "ld.gold", "wild", "qld")


def run(folder: Path) -> None:
    process.contain()
    first_difference(folder)
    cost(folder)


@contextlib.contextmanager
def history_of(session: Session, case: Case) -> Iterator[RealHistory]:
    with scratch_folder(session.scratch) as scratch:
        result = CaseResult(name=case.name, status="deterministic")
        workspace = Linking(session, case, CaseLog(name=case.name), scratch).link(result)
        link = next(link for link in workspace.links if not link.tool)
        stage = Stage(workspace.stage, workspace.recorder.pristine, link, case.spec.env)
        link.kept, on = "", session.catalogue.enabled([])
        history = RealHistory(Relinker(session, session.linker, stage, scratch / "r", 60, on))
        history.start()
        yield history


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def first_difference(folder: Path, races: list[str] = RACES) -> None:
    for name in races:
        case, linker = load_cases(known_bug(folder, name))[0][0], AFFECTED[name][0]
        for thorough in (AIMED, EXPLORED):
            searches = [search(case, linker, seed, thorough) for seed in range(SEEDS)]
            links, seconds, blame, named = zip(*searches, strict=True)
            found = sum(count < math.inf for count in links)
            say(
                f"{name}, with {thorough}",
                f"{found} of {SEEDS} found; median {statistics.median(links):.0f} links"
                f" (most {max(links):.0f}), {statistics.median(seconds):.1f} s of CPU",
            )
            if thorough == EXPLORED:
                counts = {each: named.count(each) for each in sorted(set(named))}
                say("", f"blame at most {max(blame):.1f} s: {counts}")


def search(case: Case, linker: str, seed: int, thorough: str) -> tuple[float, float, float, str]:
    """Return the links and seconds to the first difference, those of blame, and what it named."""
    with (
        open_session(Options(linker=linker, seed=seed)) as session,
        history_of(session, case) as history,
    ):
        values = {**history.link.values, Scheduling.name: [EVEN, thorough]}
        calls, started = history.log.observations, cpu_seconds()
        before = len(calls)
        rotation = Rotation({n: v for n, v in values.items() if v}, str(seed))
        for mix in itertools.islice(rotation.stream(lambda: history.threaded), MOST_LINKS):
            history.relink_what_works(mix)
            if faults := history.faults:
                break
        else:
            return math.inf, math.inf, 0, "not found"
        seconds, found = cpu_seconds() - started, time.monotonic()
        links = calls.index(faults[0].hits[0].observation) + 1
        race = trace_race(history, faults[0]) if thorough == EXPLORED else None
        named = " < ".join(f.function for f in race.frames[:2]) if race else "not exact"
        return max(1, links - before), seconds, time.monotonic() - found, named


def cpu_of(history: RealHistory, mix: dict[str, str], links: int) -> float:
    before = cpu_seconds() - time.process_time()
    for _ in range(links):
        history.relink(history.usable(mix))
    return (cpu_seconds() - time.process_time() - before) / links


def cost(_folder: Path, linkers: tuple[str, ...] = LINKERS) -> None:
    for offset, linker in enumerate(filter(shutil.which, linkers)):
        pairs, remarks = [], []
        with open_session(Options(linker=linker)) as session:
            for case in discover([bundled_folder()])[0][offset::EVERY]:
                with contextlib.suppress(CaseSkipped, CaseFailed), history_of(session, case) as one:
                    one.explorer.survey().places()
                    scheduled = cpu_of(one, {**TEAM, Scheduling.name: EXPLORED}, 6)
                    remarks += [f"{case.name}: {remark}" for remark in remarks_on(one)]
                    one.relinker.launcher.route = "none"
                    pairs.append((scheduled, cpu_of(one, {Threads.name: "4"}, 3)))
        total = sum(ours for ours, _ in pairs) / sum(bare for _, bare in pairs)
        worst = max(ours / bare for ours, bare in pairs)
        say(
            f"{linker}: a scheduled link's CPU over a bare one's",
            f"{total:.2f}× over {len(pairs)} bundled cases; at most {worst:.1f}×",
        )
        say("", "; ".join(remarks) or "no difference, failure or inexact link")


def remarks_on(history: RealHistory) -> set[str]:
    traces = [seen.trace for seen in history.log.observations if seen.trace]
    return {
        *(fault.site.key for fault in history.faults),
        *(loss.why for loss in history.reading.losses() if loss.kind is LossKind.SPOILT),
        *(trace.inexact for trace in traces if trace.inexact),
    }
