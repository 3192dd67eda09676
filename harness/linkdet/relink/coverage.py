"""Keeping count of what really took effect in a case's relinks."""

from linkdet.conditions.base import Mix
from linkdet.conditions.catalogue import REPEAT, Catalogue
from linkdet.conditions.threads import Threads
from linkdet.native.effects import Effects
from linkdet.report.model import Coverage


def count_relink(coverage: Coverage, catalogue: Catalogue, mix: Mix, effects: Effects) -> None:
    coverage.relinks += 1
    coverage.concurrent += bool(effects.threads or (effects.unreached and Threads.name in mix))
    coverage.conditions[REPEAT] = coverage.conditions.get(REPEAT, 0) + 1
    for name, value in mix.items():
        if why := catalogue.conditions[name].ineffective(value, effects):
            whole = name != "cpus"
            mark_not_applied(coverage, name if whole else f"{name}={value}", why)
            continue
        coverage.not_applied.pop(name, None)
        coverage.conditions[name] = coverage.conditions.get(name, 0) + 1
        if value not in (values := coverage.settings.setdefault(name, [])):
            values.append(value)


def mark_not_applied(coverage: Coverage, name: str, why: str) -> None:
    """`name` is a condition, or "condition=value"."""
    if name not in coverage.conditions:
        coverage.not_applied.setdefault(name, why)
