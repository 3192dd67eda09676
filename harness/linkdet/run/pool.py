"""Checking cases side by side, each in a worker process that answers for all that it starts."""

import contextlib
import multiprocessing
import os
import shutil
import signal
import traceback
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from linkdet.cases.case import Case
from linkdet.report.model import CaseResult
from linkdet.run.case import check_case
from linkdet.run.link_check import KnownFindings
from linkdet.run.many_links import Hurry
from linkdet.run.session import Session
from linkdet.system import process
from linkdet.system.errors import Interrupted, interrupt, stop_signals
from linkdet.system.text import one_line

_SECONDS_TO_STOP = 10


class Job(NamedTuple):
    """The arguments of `check_case`."""

    case: Case
    seconds: float = 0.0
    known: KnownFindings | None = None
    hurry: Hurry | None = None
    may_shorten: bool = True


def check_all(
    session: Session,
    jobs: Iterable[Job],
    on_result: Callable[[Case, CaseResult], None],
    on_wait: Callable[[list[Case]], None] = lambda _running: None,
) -> None:
    """Take each job only when a worker is free. If interrupted, hand over the partial results."""
    workers: dict[Connection, BaseProcess] = {}
    running: dict[Connection, Case] = {}
    pending = iter(jobs)

    def collect(pipe: Connection) -> None:
        try:
            result = pipe.recv()
        except (EOFError, OSError):
            workers.pop(pipe).join()
            reason = "its worker process was killed; the machine may be out of memory"
            result = CaseResult(name=one_line(running[pipe].name), status="error", reason=reason)
        on_result(running.pop(pipe), result)

    try:
        while True:
            while len(running) < session.options.jobs and (job := next(pending, None)):
                pipe = next((p for p in workers if p not in running), None) or _start(
                    session, workers
                )
                running[pipe] = job.case
                with contextlib.suppress(BrokenPipeError):
                    pipe.send(job)
            if not running:
                return
            on_wait(list(running.values()))
            ready = wait(running, timeout=0.25)
            for pipe in [pipe for pipe in running if pipe in ready]:
                collect(pipe)
    finally:
        for worker in workers.values():
            worker.terminate()
        for pipe in list(running):
            if pipe.poll(_SECONDS_TO_STOP):
                collect(pipe)
        for pipe, worker in workers.items():
            pipe.close()
            worker.join(_SECONDS_TO_STOP)
            worker.kill()


def _start(session: Session, workers: dict[Connection, BaseProcess]) -> Connection:
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    worker = context.Process(target=_work, args=(session, theirs, [ours, *workers]))
    worker.start()
    theirs.close()
    workers[ours] = worker
    return ours


def _work(session: Session, pipe: Connection, inherited: list[Connection]) -> None:
    parent = os.getppid()
    with contextlib.suppress(Interrupted, EOFError, OSError):
        for other in inherited:
            other.close()
        # A terminal's signals reach every process. The main one acts on them, and tells the rest.
        for number in stop_signals():
            signal.signal(number, interrupt if number == signal.SIGTERM else lambda *_: None)
        process.end_with_parent()
        process.contain()
        while signal.getsignal(signal.SIGTERM) is interrupt:
            pipe.send(_check(session, pipe.recv()))
    if os.getppid() != parent:
        # The main process was killed, and cannot tidy up.
        shutil.rmtree(session.scratch, ignore_errors=True)


def _check(session: Session, job: Job) -> CaseResult:
    try:
        return check_case(session, *job)
    except Exception as error:
        # One case's trouble must not cost the other cases' findings.
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{place.filename.rpartition('/')[2]}:{place.lineno}"
        reason = f"a bug in linkdet, please report it: {one_line(repr(error))} at {where}"
        return CaseResult(name=one_line(job.case.name), status="error", reason=reason)
