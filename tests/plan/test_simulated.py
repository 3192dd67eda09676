"""Whole runs on simulated linkers, which know the right verdict."""

import os
import random
from dataclasses import replace

import pytest

import simulated
from linkdet.config import Allowance, Config, Expectation
from linkdet.report.losses import LossKind
from linkdet.system.version import SUITE
from linkdet.verdict.reading import Reading
from simulated import CRASH, REFUSALS, TRIGGERS, Fault, Linker, drawn, key_of, run

# For each property. More find rarer mistakes.
RUNS = int(os.environ.get("LINKDET_TEST_RUNS", "150"))


def linkers(*faults):
    return ((seed, drawn(seed, faults[seed % len(faults)])) for seed in range(RUNS))


def shown(done):
    return {key_of(fault.place) for faults in done.link.shown for fault in faults}


def found(done, level="failure"):
    return {finding.key for finding in done.case.findings if finding.level == level}


def test_a_healthy_linker_is_green_whatever_its_habits_and_refusals():
    for seed, linker in linkers(0):
        done = run(linker, seed, extra=seed % 10)
        assert (done.status, done.case.findings) == (0, []), (seed, linker)


def test_every_call_and_every_loss_is_accounted_for():
    for seed, linker in linkers(0, 1, 2):
        done = run(linker, seed)
        reading, case = done.judgement.links[0].reading, done.case
        assert case.links == len(done.link.shown), seed
        assert case.links == sum(map(len, reading.by_mix.values())) + len(reading.lost), seed
        assert {*reading.lost.values(), *done.link.log.losses} <= {*case.losses}, seed
        refused = {loss.subject for loss in case.losses if loss.kind is LossKind.REFUSED}
        assert refused <= linker.refusals & case.coverage.not_applied.keys() | {
            "schedule=the scheduler"
        }, (seed, linker)
        assert linker.faults or refused == linker.refusals, (seed, linker)
        assert ("keeps a log" in linker.habits) == ("home/" in str(case.coverage.masks)), seed


@pytest.mark.parametrize("explain", [False, True])
def test_a_fault_that_was_seen_is_never_dropped_and_none_is_made_up(explain):
    for seed, linker in linkers(1, 2, 3):
        done = run(linker, seed, explain=explain)
        assert found(done) == shown(done), (seed, linker)
        assert done.status == bool(shown(done)), (seed, linker)


def test_the_floor_shows_every_certain_fault_and_names_its_trigger():
    for seed in range(RUNS):
        trigger = TRIGGERS[seed % len(TRIGGERS)]
        (finding,) = run(Linker((Fault(0, trigger),)), seed, explain=seed % 2).case.findings
        names = {each.partition("=")[0].replace("scheduler", "threads") for each in trigger}
        assert {*finding.triggers} == (names - {"build-id"} or {"repeat"}), (seed, trigger)


@pytest.mark.parametrize("place", [None, 0, 1])
@pytest.mark.parametrize("allowed", [False, True])
def test_a_date_is_blamed_on_the_clock_alone_whenever_a_second_passes(place, allowed):
    faults = () if place is None else (Fault(place, ("host",)),)
    allow = [Allowance(reason="known", trigger=each) for each in ("clock", "host") * allowed]
    for seed in range(RUNS // 5):
        linker = Linker(faults, stamp=0, seconds=2 ** -random.Random(seed).uniform(-1, 7))
        done = run(linker, seed, config=Config(allow=allow), explain=not allowed)
        triggers = sorted(finding.triggers for finding in done.case.findings)
        assert triggers == [["clock"], *[["host"]] * len(faults)], (seed, linker)
        assert done.status == (not allowed)


def test_a_date_that_a_cache_holds_still_is_not_blamed_on_chance():
    for seed in range(RUNS // 5):
        findings = run(Linker(stamp=0, seconds=0.3, caches_stamp=True), seed).case.findings
        assert ["clock"] in (each.triggers for each in findings), seed
        assert ["repeat"] not in (each.triggers for each in findings), seed


def test_any_linker_is_green_against_itself():
    for seed, linker in linkers(0, 1, 2):
        done = run(linker, seed, baseline=linker)
        assert done.status == 0, (seed, linker, done.case.findings, done.case.reason)
        assert found(done, "notice") == shown(done), (seed, linker)
        assert done.case.baseline_links or not shown(done), (seed, linker)


def test_a_new_fault_is_red_beside_an_old_one():
    for seed, linker in linkers(2):
        old, new = linker.faults
        done = run(linker, seed, baseline=replace(linker, faults=(old,)))
        assert found(done) == shown(done) & {key_of(new.place)}, (seed, linker)


def test_a_new_trigger_at_an_allowed_place_is_red():
    for seed in range(RUNS):
        old, new = random.Random(seed).sample(["heap", "host", "threads", "stale-output"], 2)
        config = Config(allow=[Allowance(reason="known", key=key_of(0), trigger=old)])
        assert run(Linker((Fault(0, (old,)),)), seed, config=config).status == 0, seed
        both = Linker((Fault(0, (old,)), Fault(0, (new,))))
        assert run(both, seed, config=config).status == 1, seed


def test_an_old_race_that_has_become_frequent_is_red():
    old, new = (Linker((Fault(0, ("threads",), rate),)) for rate in (0.02, 0.6))
    assert {run(new, seed, baseline=old).status for seed in range(RUNS // 5)} == {1}


def test_a_value_that_makes_an_old_race_certain_is_red_only_if_that_is_new():
    rare = Fault(0, ("threads",), 0.05)
    old, new = Linker((rare,)), Linker((rare, Fault(0, ("scheduler",))))
    for seed in range(RUNS // 15):
        assert run(new, seed, baseline=old).status == 1, seed
        assert run(new, seed, baseline=new).status == 0, seed


@pytest.mark.slow
@pytest.mark.parametrize("value", ["heap", "stale-output", "backing=--b"])
def test_such_a_value_is_nearly_always_found_behind_a_frequent_race_in_large_mixes(value):
    frequent = Fault(0, ("threads",), 0.2)
    old, new = Linker((frequent,)), Linker((frequent, Fault(0, ("threads", value))))
    assert sum(run(new, seed, baseline=old).status for seed in range(20)) >= 17


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refusal_is_red_only_if_it_is_new(refusal):
    def listing(*refused):
        entry = Expectation(status="partial", reason="known", cases=["*"], refused=[*refused])
        return Config(
            suite=SUITE, expect=[entry, Expectation(status="skipped", reason="", cases=[])]
        )

    linker = Linker(refusals=frozenset({refusal}))
    for seed in range(RUNS // 15):
        assert run(linker, seed, baseline=Linker()).status == 1
        assert run(linker, seed, config=listing()).status == 1
        assert run(linker, seed, config=listing(refusal)).status == 0
        assert run(Linker(), seed, baseline=linker).status == 0


def test_a_crash_that_only_some_schedules_show_is_a_finding():
    for seed in range(RUNS):
        done = run(Linker((Fault(CRASH, ("scheduler",), 0.5),)), seed)
        assert found(done) == shown(done), seed


@pytest.mark.parametrize(("rate", "status"), [(0.02, 0), (0.06, 0), (0.5, 1)])
def test_an_allowed_race_is_red_once_its_rate_has_clearly_risen(rate, status):
    config = Config(allow=[Allowance(reason="known", trigger="threads", rate=0.05)])
    linker = Linker((Fault(0, ("threads",), rate),))
    assert {run(linker, seed, config=config, extra=24).status for seed in range(RUNS // 5)} == {
        status
    }


@pytest.mark.slow
@pytest.mark.parametrize("rate", [1, 0.3])
def test_a_known_race_costs_few_links(rate):
    def links(linker, **options):
        cases = [run(linker, seed, **options).case for seed in range(RUNS // 5)]
        return sum(case.links + case.baseline_links for case in cases)

    racing, healthy = Linker((Fault(0, ("threads",), rate),)), links(Linker())
    config = Config(allow=[Allowance(reason="known", trigger="threads", rate=rate)])
    assert links(racing, config=config) <= 2 * healthy
    assert links(racing, baseline=racing) <= (2.5 if rate == 1 else 3.5) * healthy


def test_a_case_that_is_newer_than_the_adopted_suite_gives_notices_but_for_a_baseline():
    linker, config = Linker((Fault(0, ("heap",)),)), Config(suite=SUITE)
    assert run(linker, 0, config=config, since=SUITE).status == 1
    assert found(run(linker, 0, config=config, since=SUITE + 1), "notice") == {key_of(0)}
    assert run(linker, 0, config=config, since=SUITE + 1, baseline=Linker()).status == 1


def test_a_reading_that_has_caught_up_is_a_new_one():
    def outline(reading):
        return [(f.site, f.trigger, f.hits) for f in reading.faults], reading.losses()

    for seed, linker in linkers(1, 2):
        log = run(linker, seed).link.log
        calls, log.observations = log.observations, []
        reading = Reading(log)
        for seen in calls:
            log.observations.append(seen)
            reading.catch_up()
        assert outline(reading) == outline(Reading(log)), (seed, linker)


def test_a_seed_gives_the_same_mixes_each_time():
    for seed, linker in linkers(0):
        first, second = (run(linker, seed, extra=5).link.log.observations for _ in range(2))
        assert [each.mix for each in first] == [each.mix for each in second]


@pytest.mark.parametrize("seed", range(30))
def test_a_race_whose_bytes_wander_is_green_against_itself(monkeypatch, seed):
    def wandering(name, reference, seen):
        """Its stretches grow and join while the baseline is being asked."""
        draw = random.Random(seen.outputs[name].digest)
        start = draw.choice([0, 1000, 2000]) + draw.choice([0, 0, 0, 8, 16])
        found = usual(name, reference, seen)
        return [each._replace(stretches=((start, start + 8),)) for each in found]

    usual = simulated.compare
    monkeypatch.setattr(simulated, "compare", wandering)
    linker = Linker((Fault(0, ("threads",), 0.2),))
    assert run(linker, seed, baseline=linker).status == 0


@pytest.mark.slow
@pytest.mark.parametrize(("structure", "status"), [(".data", 0), (".text", 1)])
def test_one_odd_result_is_old_only_where_the_baseline_races(monkeypatch, structure, status):
    def with_one_odd_key(name, reference, seen):
        found = usual(name, reference, seen)
        if found and odd.setdefault("link", seen) is seen:
            return [
                each._replace(key="elf:layout:reordered", structure=structure) for each in found
            ]
        return found

    usual, odd = simulated.compare, {}
    monkeypatch.setattr(simulated, "compare", with_one_odd_key)
    linker = Linker((Fault(0, ("threads",), 0.8),))
    assert run(linker, 0, baseline=linker).status == status
