"""Giving jobs to worker processes, each of which answers for all that it starts."""

import contextlib
import math
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from linkdet.cases.case import Case
from linkdet.report.losses import Loss, LossKind
from linkdet.run.case import Checked, unfinished
from linkdet.run.deadline import STOP_SIGNAL
from linkdet.run.session import Session
from linkdet.run.worker import END_SIGNAL, Begin, Job, Whole, work
from linkdet.system import process

_SECONDS_TO_STOP, _SECONDS_TO_END, _SECONDS_A_LOOK = 10, 0.8, 0.1
_KILLED = Loss(
    LossKind.ERROR, why="its worker process was killed; the machine may be out of memory"
)


class Pool:
    def __init__(
        self,
        session: Session,
        on_answer: Callable[[Job, Checked | Loss], None],
        on_wait: Callable[[list[Case]], None],
    ) -> None:
        self._session, self._on_answer, self._on_wait = session, on_answer, on_wait
        self._workers: dict[Connection, BaseProcess] = {}
        self._running: dict[Connection, Job] = {}
        # The worker that keeps each case that has begun.
        self._keepers: dict[str, Connection] = {}
        deadline = session.options.deadline
        self._stop_at = deadline.links_end_at if deadline else math.inf
        self._give_up_at = deadline.ends_at + _SECONDS_TO_END if deadline else math.inf
        self.is_stopped = False

    def begin(self, jobs: Iterable[Begin | Whole]) -> None:
        """Take each job only when a worker is free, and none once the pool is stopped."""
        pending = iter(jobs)

        def start_some() -> None:
            while len(self._running) < self._width() and not self.is_stopped:
                if not (job := next(pending, None)):
                    return
                idle = [pipe for pipe in self._workers if pipe not in self._running]
                self._send(idle[0] if idle else self._start_worker(), job)

        self._drive(start_some)

    def _width(self) -> int:
        """One job at a time until the linker's route is known, so that the same case finds it."""
        is_waiting = not self._session.routes and any(
            isinstance(j, Begin) for j in self._running.values()
        )
        return 1 if is_waiting else self._session.options.jobs

    def resume(self, jobs: Iterable[Job]) -> None:
        """Give each job to the worker that keeps its case. Wait for all that are running."""
        waiting = list(jobs)

        def start_some() -> None:
            for job in [*waiting]:
                if (pipe := self._keepers.get(job.case.name)) not in self._running:
                    waiting.remove(job)
                    if pipe in self._workers:
                        self._send(pipe, job)

        self._drive(start_some)

    def close_case(self, name: str) -> None:
        if (pipe := self._keepers.pop(name, None)) in self._workers:
            with contextlib.suppress(BrokenPipeError):
                pipe.send(name)

    def stop(self) -> None:
        """No more links. The workers still report what they have, and write its bundles."""
        self.is_stopped = True
        self._give_up_at = min(self._give_up_at, time.monotonic() + _SECONDS_TO_STOP)
        self._signal_all(STOP_SIGNAL)

    def _signal_all(self, number: int) -> None:
        for worker in self._workers.values():
            if worker.pid and worker.is_alive():
                os.kill(worker.pid, number)

    def _send(self, pipe: Connection, job: Job) -> None:
        self._running[pipe] = job
        if isinstance(job, Begin):
            self._keepers[job.case.name] = pipe
        with contextlib.suppress(BrokenPipeError):
            pipe.send(job)

    def _drive(self, start_some: Callable[[], None]) -> None:
        while True:
            if time.monotonic() > self._stop_at and not self.is_stopped:
                self.stop()
            if time.monotonic() > self._give_up_at:
                for pipe in [*self._workers]:
                    self._drop(pipe, unfinished("the run was stopped before its links were done"))
            start_some()
            if not self._running:
                return
            self._on_wait([job.case for job in self._running.values()])
            ready = wait(self._running, timeout=_SECONDS_A_LOOK)
            for pipe in [pipe for pipe in self._running if pipe in ready]:
                self._collect(pipe)

    def _collect(self, pipe: Connection) -> None:
        try:
            answer = pipe.recv()
        except (EOFError, OSError):
            self._drop(pipe, _KILLED)
            return
        if isinstance(answer, dict):
            self._session.routes |= answer
        else:
            self._on_answer(self._running.pop(pipe), answer)

    def _drop(self, pipe: Connection, why: Loss) -> None:
        worker = self._workers.pop(pipe)
        worker.kill()
        worker.join()
        pipe.close()
        if job := self._running.pop(pipe, None):
            self._on_answer(job, why)

    def _start_worker(self) -> Connection:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        worker = context.Process(target=work, args=(self._session, theirs, [ours, *self._workers]))
        # Until the worker has its handler, that signal would kill it.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [STOP_SIGNAL])
        try:
            worker.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        theirs.close()
        self._workers[ours] = worker
        return ours

    def end(self) -> None:
        self._signal_all(END_SIGNAL)
        for pipe, worker in self._workers.items():
            pipe.close()
            worker.join(_SECONDS_TO_END)
            worker.kill()
            worker.join()


@contextlib.contextmanager
def open_pool(
    session: Session,
    on_answer: Callable[[Job, Checked | Loss], None],
    on_wait: Callable[[list[Case]], None],
) -> Iterator[Pool]:
    # A worker that is killed cannot end its linker, so that is left to this process.
    with process.ending_orphans():
        pool = Pool(session, on_answer, on_wait)
        try:
            yield pool
        finally:
            pool.end()
