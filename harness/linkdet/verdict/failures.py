"""When a call that fails is a loss and no fault: the linker refuses a value, or we spoilt the call.

Each rule rests on other calls in the log. A failure that none of them explains is a fault.
"""

import functools
from collections.abc import Iterator, Sequence

from linkdet.conditions.base import Mix
from linkdet.conditions.build import Build
from linkdet.conditions.linker_path import LinkerPath
from linkdet.conditions.schedule import EXPLORED, Scheduling, unfixed
from linkdet.conditions.threads import Threads
from linkdet.conditions.variations import BuildId
from linkdet.linkers.failures import TRIES_FOR_PROOF, quotes, steady_error
from linkdet.report.losses import Loss, LossKind
from linkdet.system.text import one_line
from linkdet.verdict.log import LinkLog
from linkdet.verdict.observation import (
    OK,
    QUESTION,
    STILL,
    STOPPED_CLOCK,
    TRIVIAL_LINK,
    Observation,
    is_question,
    mix_key,
)

# A flat binary has no room for a build id. A linker may choose its flavour by its name, or try to
# become the user that it was shown. So a link may refuse these, though a trivial one takes them.
MAY_NOT_FIT = (BuildId.name, LinkerPath.name, "limits", "host", "system", "metadata")
# One schedule that passes makes a race of those that fail. So many must fail to rule that out.
SCHEDULES_FOR_PROOF = 6


def subject_of(name: str, value: str) -> str:
    """Name a value in a loss. To refuse even one thread is to refuse the whole condition."""
    return name if (name, value) == (Threads.name, "1") else f"{name}={value}"


SCHEDULER = subject_of(Scheduling.name, EXPLORED)
_LISTENER = "the listener"
_STILL = subject_of(STOPPED_CLOCK, STILL[STOPPED_CLOCK])


def values_of(seen: Observation) -> Mix:
    return unfixed({Threads.name: "1", **seen.mix} if seen.at_one_thread else seen.mix)


@functools.lru_cache(maxsize=2048)
def traits_of(seen: Observation) -> frozenset[str]:
    """All that a failure could be put down to."""
    values = values_of(seen).items()
    helpers = seen.route, seen.route if seen.asked is None else _LISTENER
    return frozenset((*helpers, seen.breakpoints, *(subject_of(*item) for item in values)))


def gave_up(seen: Observation) -> bool:
    """Whether the scheduler gave up. It can make any link slow, so only a deadlock is a hang."""
    return bool(seen.trace and (seen.trace.failed or seen.outcome.timed_out))


class Failures:
    def __init__(self, log: LinkLog, ending: str) -> None:
        """`ending` is how the link usually ends."""
        self._log, self._ending = log, ending
        links = [
            each for each in log.observations if not (is_question(each.mix) or each.is_odd_fork)
        ]
        self._failed = [each for each in links if each.ending != ending and not gave_up(each)]
        self._passed = [each for each in links if each.ending == ending and not gave_up(each)]
        self._questions = [each for each in log.observations if QUESTION in each.mix]
        is_clean = len(self._passed) == len(log.observations)
        self.passed = frozenset() if is_clean else frozenset().union(*map(traits_of, self._passed))
        # By subject: the loss, and how a call that is refused ends.
        self._refusals: dict[str, tuple[Loss, str]] = {}
        asked = (each for each in self._questions if each.mix[QUESTION] == TRIVIAL_LINK)
        values = {item for each in (*asked, *self._failed) for item in values_of(each).items()}
        for name, value in sorted(values, key=lambda item: (item[1] != "1", item)):
            self._prove_refusal(name, value)

    def refusals(self) -> Iterator[Loss]:
        return (loss for loss, _ in self._refusals.values())

    def _prove_refusal(self, name: str, value: str) -> None:
        subject = subject_of(name, value)
        # Another build of the same source has no right to refuse what this one takes.
        if (subject in self.passed and self._ending == OK) or name in (QUESTION, Build.name):
            return
        if subject == SCHEDULER:
            calls = [each for each in self._failed if each.trace and not each.breakpoints]
            if len(calls) >= SCHEDULES_FOR_PROOF and subject not in self.passed:
                self._refuse(
                    subject, f"under every schedule, it {calls[0].outcome.describe()}", calls
                )
            return
        trivial = self._trivial({name: value})
        if (said := self._words(trivial)) and any(each.ending == OK for each in self._trivial({})):
            # To take one thread and fail with more is a fault, unless the linker names the flag.
            takes_one = name == Threads.name and value != "1" and name not in self._refusals
            if not takes_one or quotes(said, trivial[0].flags):
                self._refuse(subject, said, trivial)
        elif subject not in self.passed and self._passed:
            key = mix_key({} if subject == Threads.name else {name: value})
            alone = [each for each in self._failed if each.key == key]
            said = self._words(alone)
            has_trivial_link = any(each.ending == OK for each in trivial)
            if said and (
                name in MAY_NOT_FIT or (quotes(said, alone[0].flags) and not has_trivial_link)
            ):
                self._refuse(subject, said, alone)

    def _trivial(self, mix: Mix) -> list[Observation]:
        key = mix_key({**mix, QUESTION: TRIVIAL_LINK})
        return [each for each in self._questions if each.key == key]

    def _words(self, calls: Sequence[Observation]) -> str | None:
        is_enough = len(calls) >= TRIES_FOR_PROOF
        return steady_error([each.outcome for each in calls]) if is_enough else None

    def _refuse(self, subject: str, why: str, calls: Sequence[Observation]) -> None:
        loss = Loss(LossKind.REFUSED, subject, one_line(why, 200))
        self._refusals[subject] = loss, calls[0].ending

    def loss_of(self, seen: Observation) -> Loss | None:
        """Why the call cannot be held against the linker, if it cannot."""
        if seen.is_odd_fork:
            return _spoilt("", "a reused start of the linker differed, so it was started anew")
        if seen.trace and gave_up(seen):
            timed_out = seen.outcome.timed_out
            why = f"it {seen.outcome.ending()}" if timed_out else seen.trace.failed
            return _spoilt(SCHEDULER, f"a link failed under the scheduler: {why}")
        if seen.ending == self._ending or is_question(seen.mix):
            return None
        traits = traits_of(seen)
        for subject in sorted(traits & self._refusals.keys()):
            loss, ending = self._refusals[subject]
            if ending == seen.ending or subject == SCHEDULER:
                return loss
        for loss in self._log.losses:
            if loss.kind is LossKind.MACHINE and loss.subject in traits:
                return loss
        return self._spoilt_by_us(seen)

    def _spoilt_by_us(self, seen: Observation) -> Loss | None:
        if seen.effects.interrupted:
            return _spoilt(Scheduling.name, "a pause may have interrupted one of its system calls")
        if seen.trace and not self._is_replayed(seen):
            return _spoilt("", f"a link failed under the scheduler: it {seen.outcome.describe()}")
        if seen.route not in self.passed and seen.route != "none" and not self._fails_unaided(seen):
            return _spoilt(seen.route, f"the link fails under the {seen.route}")
        if seen.asked is not None and _LISTENER not in self.passed:
            return _spoilt(_LISTENER, "the link fails while its questions are listened to")
        is_still = STOPPED_CLOCK in seen.mix and _STILL not in self.passed
        if is_still and seen.outcome.timed_out:
            return _spoilt(STOPPED_CLOCK, "the link waits for a clock that was stopped")
        return None

    def _is_replayed(self, seen: Observation) -> bool:
        """Whether a failure under a schedule is one that real threads could have had."""
        alike = [each for each in self._failed if each.ending == seen.ending]
        if any(not each.trace for each in alike):
            return True
        # A misplaced breakpoint would spoil every link that has it, and no other.
        is_own = seen.breakpoints in self.passed or any(not each.breakpoints for each in alike)
        return is_own and SCHEDULER in self.passed

    def _fails_unaided(self, seen: Observation) -> bool:
        return any(each.route == "none" and each.ending == seen.ending for each in self._failed)


def _spoilt(subject: str, why: str) -> Loss:
    return Loss(LossKind.SPOILT, subject, one_line(why, 200))
