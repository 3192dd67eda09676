"""Explaining the latest link that showed a symptom."""

import re
from pathlib import Path

from linkdet.explain import explain
from linkdet.relink.outputs import STDERR, STDOUT
from linkdet.relink.relinker import Relinker
from linkdet.report.explanation import Explanation
from linkdet.system.process import Outcome

STREAMS = {STDOUT: "stdout", STDERR: "stderr"}


def explain_sample(relinker: Relinker, symptom: str) -> Explanation:
    """Where there are not two files to compare, the explanation holds only a key."""
    sample = relinker.samples[symptom]
    if sample.reference and sample.divergent:
        inputs = [Path(relinker.stage.full(name)) for name in relinker.stage.read]
        result = explain(
            sample.reference, sample.divergent, link_map=sample.link_map, inputs=inputs
        )
        if symptom in STREAMS:
            result.key = f"messages:{STREAMS[symptom]}:{result.key.rpartition(':')[2]}"
        return result
    if sample.outcome:
        key = crash_key(sample.outcome)
    else:
        key = "file:missing" if sample.reference else "file:extra"
    return Explanation(identical=False, sizes=(0, 0), key=key)


def crash_key(outcome: Outcome) -> str:
    ending = "hang" if outcome.timed_out else outcome.ending()
    return "crash:" + re.sub(r"was killed by |ed with status", "", ending).replace(" ", "-")


def same_cause(key: str, changed: list[str], seen: Explanation) -> bool:
    """A race may shift which of several changed structures comes first."""
    return seen.key == key or bool(set(changed) & set(seen.changed))
