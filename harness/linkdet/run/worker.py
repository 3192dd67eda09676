"""A worker process. It keeps each of its cases ready until it is told to close it."""

import contextlib
import os
import shutil
import signal
from collections.abc import Collection
from multiprocessing.connection import Connection
from typing import NamedTuple

from linkdet.cases.case import Case
from linkdet.plan.claims import FaultKind
from linkdet.run.case import CaseCheck, Checked, Floor, check_case, internal_error
from linkdet.run.deadline import STOP_SIGNAL, Brake
from linkdet.run.session import Session
from linkdet.system import process
from linkdet.system.errors import Interrupted, interrupt, stop_signals

# Tells a worker to tidy up and exit. STOP_SIGNAL only stops its links.
END_SIGNAL = signal.SIGUSR2


class Begin(NamedTuple):
    case: Case
    floor: Floor


class More(NamedTuple):
    case: Case
    relinks: int


class Explain(NamedTuple):
    case: Case
    elsewhere: Collection[FaultKind]


class Whole(NamedTuple):
    """All three steps, for a case that waits for no other."""

    case: Case
    extra: int
    elsewhere: Collection[FaultKind]


# A worker answers each job with `Checked`, or with the `Loss` that kept it from doing so. Before
# its first answer it sends the routes that it has found. A case's name tells it to close that case.
Job = Begin | More | Explain | Whole


def work(session: Session, pipe: Connection, inherited: list[Connection]) -> None:
    parent, worker = os.getppid(), _Worker(session, pipe)
    with contextlib.suppress(Interrupted, EOFError, OSError):
        for other in inherited:
            other.close()
        # A terminal or `timeout` signals every process. The main one acts, and tells the rest.
        for number in stop_signals():
            signal.signal(number, lambda *_: None)
        signal.signal(END_SIGNAL, interrupt)
        signal.signal(STOP_SIGNAL, worker.brake)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [STOP_SIGNAL])
        process.signal_when_parent_ends(END_SIGNAL)
        process.contain()
        while True:
            worker.serve(pipe.recv())
    if os.getppid() != parent:
        # The main process was killed, and cannot tidy up.
        shutil.rmtree(session.scratch, ignore_errors=True)


class _Worker:
    def __init__(self, session: Session, pipe: Connection) -> None:
        self._session, self._pipe, self.brake = session, pipe, Brake()
        self._checks: dict[str, CaseCheck] = {}
        self._has_told_routes = False

    def serve(self, job: Job | str) -> None:
        if isinstance(job, str):
            if check := self._checks.pop(job, None):
                check.close()
            return
        try:
            checked = self._do(job)
        except Exception as error:
            self._pipe.send(internal_error(error))
        else:
            self._pipe.send(checked)

    def _do(self, job: Job) -> Checked:
        match job:
            case Begin(case, floor):
                check = self._checks[case.name] = CaseCheck(self._session, case, self.brake)
                return check.begin(floor, self._tell_routes)
            case More(case, relinks):
                return self._checks[case.name].more(relinks)
            case Explain(case, elsewhere):
                return self._checks[case.name].explain(elsewhere)
            case Whole(case, extra, elsewhere):
                return check_case(self._session, case, extra, elsewhere, self.brake)

    def _tell_routes(self) -> None:
        if not self._has_told_routes:
            self._has_told_routes = True
            self._pipe.send(self._session.routes)
