"""Functions are told apart where rustc's line tables give neither their starts nor their scopes."""

from linkdet.reach.extents import Seen, functions_by_line
from linkdet.reach.source_text import derived_lines

RUST = b"""#[derive(Debug, Clone)]
pub(crate) struct Range<T>
where
    T: Copy,
{
    start: T,

    size: usize,
} // of ids
fn empty() -> Range {
    struct Local(u8);
    Range {
        size: 0,
    }
}"""


def starts(frames):
    seen = {n: [Seen(0, name.rstrip("|"), name.endswith("|"))] for n, name in frames.items()}
    return {line: here[0].start for line, here in functions_by_line(seen).items()}


def test_copies_of_a_function_are_one_and_namesakes_are_not():
    frames = {1: "A::new", 2: "new", 5: "B::new", 8: "len", 11: "new"}
    assert starts(frames) == {1: 1, 2: 1, 5: 5, 8: 8, 11: 11}


def test_a_closure_belongs_to_the_function_around_it_whatever_its_name():
    frames = {1: "scan", 2: "rayon::run|", 3: "scan", 4: "elf::write|", 9: "write"}
    assert starts(frames) == {1: 1, 2: 1, 3: 1, 4: 9, 9: 9}


def test_the_fields_of_a_type_are_no_code_but_those_of_a_value_are():
    assert derived_lines(dict(enumerate(RUST.splitlines(), 1))) == {*range(1, 10), 11}
