"""The verdict as a pure function. No test here starts a process.

An output is a string with one letter for each place, so that comparing needs no file.
"""

import functools
import itertools
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from linkdet.config import Allowance, Config
from linkdet.native.effects import Effects
from linkdet.native.schedules import Trace
from linkdet.system.outcome import Outcome
from linkdet.verdict.expectations import Expectations
from linkdet.verdict.hits import Difference, hits_between
from linkdet.verdict.judge import judge
from linkdet.verdict.log import CaseLog, LinkFacts, LinkLog
from linkdet.verdict.observation import STOPPED_CLOCK, Content, Observation

seeded = settings(derandomize=True, deadline=None, max_examples=150)
KEY = "elf:.data:content@s{}"


def compare(name, reference, seen):
    pairs = zip(reference.outputs[name].digest, seen.outputs[name].digest, strict=True)
    return [Difference(KEY.format(at), ".data") for at, (a, b) in enumerate(pairs) if a != b]


def link(text="aaa", status=0, flags=(), more=None, files=None, **mix):
    outputs = {name: Content(each) for name, each in {"out": text, **(files or {})}.items()}
    mix = {name.replace("_", "-"): value for name, value in mix.items()}
    return {
        "mix": mix,
        "outcome": Outcome(status),
        "outputs": outputs,
        "flags": flags,
        **(more or {}),
    }


def verdict(*links, allowances=()):
    calls = [Observation(**each) for each in links]
    log = LinkLog(LinkFacts(), functools.partial(hits_between, compare), calls)
    expectations = Expectations(Config(allow=[*allowances]))
    (judged,) = judge(CaseLog(name="case", links=[log]), expectations).links
    return SimpleNamespace(
        number=lambda hit: calls.index(hit.observation) + 1,
        rulings=judged.rulings,
        faults=[each.fault for each in judged.rulings],
        unexcused=[each.fault for each in judged.rulings if not each.excuse],
        masked=judged.reading.masked,
        lost=judged.reading.lost,
    )


def outline(result):
    return [(r.fault.site.key[-2:], *r.fault.trigger.names, bool(r.excuse)) for r in result.rulings]


def allow(**patterns):
    return [Allowance(reason="known", **patterns)]


CLEAN = [link()] * 3


def test_equal_links_have_no_fault():
    assert verdict(*CLEAN, link(threads="4"), link(heap="0xa5")).faults == []


def test_an_odd_first_link_is_the_hit_and_not_the_reference():
    result = verdict(link("baa"), *CLEAN)
    assert [result.number(hit) for fault in result.faults for hit in fault.hits] == [1]


def test_families_are_compared_within_themselves():
    assert verdict(*CLEAN, link("bbb", build_id="x"), link("bbb", build_id="x")).faults == []
    assert verdict(*CLEAN, link("bbb", build_id="x"), link("bba", build_id="x")).faults


def test_a_call_that_we_spoilt_is_a_loss_but_another_ending_is_a_fault():
    spoilt = verdict(*CLEAN, link(status=1, more={"effects": Effects(interrupted=1)}))
    assert (spoilt.faults, len(spoilt.lost)) == ([], 1)
    assert verdict(*CLEAN, link(status=-11)).faults[0].site.key == "crash:SIGSEGV"


def test_a_crash_under_a_schedule_counts_if_another_schedule_passes():
    def scheduled(status, breakpoints=""):
        more = {"trace": Trace(), "breakpoints": breakpoints}
        return link(status=status, more=more, schedule="the scheduler")

    assert not verdict(*CLEAN, scheduled(-11), scheduled(-11)).faults
    assert verdict(*CLEAN, scheduled(-11), scheduled(0)).faults
    # One that needs a breakpoint at which no thread paused may be that breakpoint's doing.
    guessed = [*CLEAN, scheduled(0), scheduled(-11, "x"), scheduled(-11, "x")]
    assert not verdict(*guessed).faults
    assert verdict(*guessed, scheduled(-11)).faults and verdict(*guessed, scheduled(0, "x")).faults


def test_a_question_is_compared_only_with_the_same_question():
    assert not verdict(*CLEAN, link("bbb", question="a"), link(status=1, question="b")).faults
    assert verdict(*CLEAN, link(question="a"), link(status=1, question="a")).faults


def test_a_link_that_is_meant_to_fail_must_fail_in_one_way():
    assert verdict(link(status=1), link("bbb", status=1)).faults == []
    assert verdict(link(status=1), link(status=1), link(status=2)).faults


def test_the_smallest_mix_takes_the_hits_of_larger_ones():
    links = [link("baa", heap="1", clock="later"), link("baa", heap="2")]
    assert outline(verdict(*CLEAN, *links)) == [("s0", "heap", False)]


def test_two_triggers_at_one_site_are_two_faults_and_need_two_excuses():
    links = [link("baa", heap="1"), link("baa", stale_output="longer")] * 2
    result = verdict(*CLEAN, *links, allowances=allow(trigger="heap"))
    assert outline(result) == [("s0", "heap", True), ("s0", "stale-output", False)]


def test_an_allowance_covers_its_place_and_a_released_key_covers_its_kind():
    links = [*CLEAN, *[link("bba", heap="1")] * 2]
    assert len(verdict(*links, allowances=allow(key=KEY.format(0))).unexcused) == 1
    assert verdict(*links, allowances=allow(key="elf:.data:content")).unexcused == []


def test_a_race_has_one_trigger_in_whatever_order_its_links_came():
    links = [link("baa", threads="16", cpus="1"), link("baa", threads="2", schedule="delays")]
    for order in itertools.permutations([*links, link("baa", threads="16", cpus="16", heap="1")]):
        assert outline(verdict(*CLEAN, *order)) == [("s0", "threads", False)]


def test_a_passing_second_is_the_clocks_fault():
    still = {STOPPED_CLOCK: "1"}
    stopped = [link("xaa", **still)] * 3 + [link("yaa", clock="later", **still)] * 4
    assert outline(verdict(*CLEAN, link("baa"), link("caa", heap="1"), *stopped)) == [
        ("s0", "clock", False)
    ]


def test_a_race_that_strikes_a_new_symbol_each_time_is_one_fault():
    links = [link("a" * at + "b" + "a" * (7 - at), threads="4") for at in range(8)]
    (fault,) = verdict(link("a" * 8), *links).faults
    assert fault.site.key == "elf:.data:content"


RECORDING = [link(f"{times}aa", repeated_flags=str(times)) for times in (1, 2, 3)]


def test_a_recorded_site_is_compared_among_links_with_the_same_flags():
    flagged = [link("baa", flags=("-x",), backing="-x")] * 2
    assert verdict(*CLEAN, *flagged).faults
    result = verdict(*CLEAN, *flagged, *RECORDING)
    assert (result.faults, len(result.masked)) == ([], 2)
    for odd in ("caa", "bab"):
        more = link(odd, flags=("-x",), backing="-x")
        assert verdict(*CLEAN, *flagged, more, *RECORDING).unexcused


LINKS = st.builds(
    lambda text, status, files, flag, mix: link(text, status, flag, None, files, **mix),
    st.text("ab", min_size=3, max_size=3) | st.just("aaa"),
    st.sampled_from([0] * 8 + [1, -11]),
    st.dictionaries(st.sampled_from(["side", "tmp/1", "tmp/2"]), st.sampled_from("ab"), max_size=1),
    st.sampled_from([(), ("-x",)]),
    st.dictionaries(st.sampled_from(["threads", "heap", "clock", "build_id"]), st.just("1")),
)
ALLOWANCES = st.sampled_from([[], allow(key=KEY.format(0)), allow(output="side")])


@seeded
@given(st.lists(LINKS, max_size=8), LINKS, ALLOWANCES)
def test_adding_an_observation_never_turns_red_into_green(links, more, allowances):
    if verdict(*links, allowances=allowances).unexcused:
        assert verdict(*links, more, allowances=allowances).unexcused


@seeded
@given(st.lists(LINKS, min_size=2, max_size=8), ALLOWANCES, st.booleans())
def test_two_differing_outputs_of_a_family_are_a_fault_or_a_mask(links, allowances, records):
    result = verdict(*links, *RECORDING * records, allowances=allowances)
    told = {result.number(hit) for f in result.faults for hit in f.hits}
    told |= {result.number(hit) for hit in result.masked}
    for (first, a), (second, b) in itertools.combinations(enumerate(links, 1), 2):
        same_family = ("build-id" in a["mix"]) == ("build-id" in b["mix"])
        linked = a["outcome"].ok and b["outcome"].ok
        if a["outcome"] != b["outcome"] or (
            same_family and linked and a["outputs"] != b["outputs"]
        ):
            assert told & {first, second}


@seeded
@given(st.lists(LINKS, max_size=8), st.randoms(use_true_random=False))
def test_the_order_of_the_links_does_not_decide_between_red_and_green(links, random):
    shuffled = random.sample(links, len(links))
    assert bool(verdict(*links).faults) == bool(verdict(*shuffled).faults)
