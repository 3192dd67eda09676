"""A pass names what it left out."""

from linkdet.report.model import Coverage
from reports import case, report


def clean(name, **fields):
    return case(name, coverage=Coverage(relinks=100, concurrent=100, **fields))


def test_a_pass_names_what_was_off_masked_and_cut_short(render):
    off = ["directory", "mtime"]
    masked = clean("lto", off=off, masks=["temporary LTO names"], caps=["the time ran out"])
    text = render(report(clean("a", off=off), masked))
    text = text.replace("directory, mtime (switched off)", "")
    assert text.count("directory, mtime") == 1 and "mtime (in" not in text
    assert "temporary LTO names (in lto)" in text and "the time ran out (in lto)" in text


def test_an_option_that_was_left_out_is_named_with_its_cases(render):
    text = render(report(clean("a"), clean("commons", left_out=["--fortran-common"])))
    assert "--fortran-common (in commons)" in text
