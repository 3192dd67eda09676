"""The entries that `init` derives from its rounds."""

from linkdet.config import Config
from linkdet.init.known import Known
from linkdet.report.model import Tally
from linkdet.verdict.hits import EXTRA, name_pattern
from reports import case, finding

DATA, LAYOUT = "elf:.data:content", "elf:layout:reordered"


def allowances(*rounds):
    known = Known(Config())
    for key, trigger in rounds:
        known.add(case("a", finding(key=key, triggers=[trigger])))
    return known.allowances()


def covers(entry, key, trigger):
    return entry.names("a", finding().output, key) and entry.has_trigger([trigger])


def test_a_fault_of_several_cases_has_one_entry_with_a_short_key_and_a_rate():
    known = Known(Config())
    for name, hits in (("a", 2), ("b", 30)):
        key = " + ".join(f"{DATA}@{name}{number}" for number in range(9))
        frequency = Tally(mix="", hits=hits, links=100)
        known.add(case(name, finding(key=key, triggers=["threads"], frequency=frequency)))
    [entry] = known.allowances()
    assert (entry.case, entry.key, entry.rate) == (["a", "b"], DATA, 0.38)


def test_a_rare_place_neither_lowers_nor_shares_the_rate_of_a_frequent_one():
    def seen(key, hits):
        return finding(key=key, triggers=["threads"], frequency=Tally(mix="", hits=hits, links=100))

    known = Known(Config())
    known.add(case("a", seen(f"{LAYOUT}@.text", 1), seen(f"{LAYOUT}@.data", 100), seen(DATA, 2)))
    assert [(each.key, each.rate) for each in known.allowances()] == [
        (f"{LAYOUT}@.data + {LAYOUT}@.text", 1),
        (DATA, 0.062),
    ]


def test_a_symbol_is_named_until_the_fault_moves_to_another():
    assert allowances((f"{DATA}@a + {DATA}@b", "threads"))[0].key == f"{DATA}@a + {DATA}@b"
    assert allowances((f"{DATA}@a", "threads"), (f"{DATA}@b", "cpus"))[0].key == DATA


def test_reordered_sections_are_listed_while_they_are_few():
    [entry] = allowances((f"{LAYOUT}@.data", "threads"), (f"{LAYOUT}@.text", "schedule"))
    assert entry.key == f"{LAYOUT}@.data + {LAYOUT}@.text"
    assert covers(entry, f"{LAYOUT}@.text", "cpus")
    assert not covers(entry, f"{LAYOUT}@.bss", "cpus")
    assert not covers(entry, f"{LAYOUT}@.text", "clock")


def test_each_trigger_has_its_own_entry():
    entries = allowances((f"{DATA}@a", "clock"), (f"{DATA}@b", "heap"))
    assert [(each.trigger, each.key) for each in entries] == [
        ("clock", f"{DATA}@a"),
        ("heap", f"{DATA}@b"),
    ]


def test_a_name_with_wildcards_covers_only_itself():
    [entry] = allowances(("pe:.data:content@?x@@3HA", "heap"))
    assert covers(entry, "pe:.data:content@?x@@3HA", "heap")
    assert not covers(entry, "pe:.data:content@ax@@3HA", "heap")


def test_a_random_name_does_not_cover_an_ordinary_one():
    known = Known(Config())
    known.add(case("a", finding(output=name_pattern("out.tmpAb3dEf"), key=EXTRA)))
    [entry] = known.allowances()
    names = "out.tmpX9yZab", "out.tmpabcdef", "out.712", "out.dbg", "out.map"
    covered = [name for name in names if entry.names("a", name_pattern(name), EXTRA)]
    assert covered == ["out.tmpX9yZab", "out.tmpabcdef", "out.712"]
