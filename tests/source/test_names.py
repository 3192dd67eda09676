"""Symbols become the names that a maintainer would grep for."""

import pytest

from linkdet.source.frames import own_frames
from linkdet.source.symbolizer import Line

CONTEXT = "mold::Context<mold::X86_64>&"


def functions(*lines):
    lines = [line if isinstance(line, Line) else Line(line) for line in lines]
    return [frame.function for frame in own_frames(lines)]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN4mold12sort_dynsymsINS_6X86_64EEEvRNS_7ContextIT_EE", "mold::sort_dynsyms"),
        ("_ZN4mold12sort_dynsymsINS_6X86_64EEEvRNS_7ContextIT_EE.cold", "mold::sort_dynsyms"),
        ("_ZN12_GLOBAL__N_16WriterIiE3runEv", "Writer::run"),
        ("_ZZN3lld3elf4scanEvENK3$_0clEm", "lld::elf::scan"),
        ("_ZZNK3lld5Table5writeEvENKUlmE_clEm", "lld::Table::write"),
        ("_ZN7libwild6layout7compute17h0123456789abcdefE", "libwild::layout::compute"),
        ("_ZN7libwild2gc28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "libwild::gc"),
        ("_RNCNvCs1234_7libwild2gc0B3_", "libwild::gc"),
        ("<libwild::Table<T> as core::fmt::Debug>::fmt", "libwild::Table::fmt"),
        ("<alloc::vec::Vec<T> as libwild::Output>::put", "libwild::Output::put"),
        ("<[u8] as libwild::Output>::put", "libwild::Output::put"),
        ("_RNvXs_Cs1_4wildNtB4_4ListNtNtCs2_4core3fmt5Debug3fmt", "wild::List::fmt"),
        ("_RNvYhNtCs1_4wild3Out3put", "wild::Out::put"),
        ("<strings::Pool>::add", "strings::Pool::add"),
        ("libwild::elf::<impl libwild::Arch for libwild::X64>::relax", "libwild::elf::X64::relax"),
        ("_ZN4moldlsINS_1XEEERSoS2_RKT_", "mold::operator<<"),
        ("_ZNK4mold4LessclEii", "mold::Less::operator()"),
        ("libbfd-2.40.so+0x12", "libbfd-2.40.so+0x12"),
        ("write_section.isra.0", "write_section"),
        ("ld.gold+0x1234", "ld.gold+0x1234"),
    ],
)
def test_short_names(symbol, name):
    assert functions(symbol) == [name]


@pytest.mark.parametrize(
    "line",
    [
        "_ZNSt6vectorIiSaIiEE9push_backERKi",
        "_ZN4core3ops8function6FnOnce9call_once17h0123456789abcdefE",
        "<rayon_core::job::StackJob<L,F,R> as rayon_core::job::Job>::execute",
        "_RNvMNtCs1234_5alloc5sliceSp11sort_by_key",
        # <&wild::List as Debug>::fmt, <wild::List as ToString>::to_string and Iterator::fold
        "_RNvXs1g_NtCs2_4core3fmtRNtCs1_4wild4ListNtB6_5Debug3fmt",
        "_RNvXsB_NtCs3_5alloc6stringNtCs1_4wild4ListNtB5_8ToString9to_string",
        "_RNvYNtCs1_4wild4ListNtNtCs2_4core4iter8Iterator4fold",
        "<str>::trim",
        "<*const u8>::add",
        "<(u32, u64) as core::cmp::Ord>::cmp",
        "llvm::parallel::TaskGroup::spawn",
        "__memmove_avx_unaligned_erms",
        "start_thread",
        Line("call_mut<()>", "/rustc/0123/library/core/src/ops/function.rs", 166),
        Line("{closure#0}", "/cargo/registry/src/x/rayon-1.12.0/src/iter/for_each.rs", 55),
    ],
)
def test_libraries_are_left_out(line):
    assert functions(line, "main") == ["main"]


def test_a_thread_library_names_the_function_with_the_loop():
    loop = f"mold::sweep<mold::X86_64>({CONTEXT})::{{lambda(mold::File*)#1}}"
    stack = [
        "tbb::detail::d1::range_vector<tbb::detail::d1::blocked_range<long>, 8>::split_to_fill",
        f"tbb::detail::d1::start_for<tbb::blocked_range<long>, void {loop}, int const>::execute",
        f"tbb::detail::d2::for_each_root_task<mold::File**, {loop}>::execute",
        "mold::gc_sections<mold::X86_64>",
    ]
    assert functions(*stack) == ["mold::sweep", "mold::gc_sections"]


def test_a_closure_without_a_scope_is_named_by_the_code_that_calls_it():
    closure = Line("{closure#0}", "/src/layout.rs", 40)
    rayon = Line("consume<u32, libwild::layout::place::{closure_env#0}>", "/rustc/1/iter.rs", 5)
    [frame] = own_frames([closure, rayon])
    assert (frame.function, frame.file, frame.line) == ("libwild::layout::place", *closure[1:3])
    assert functions(closure, Line("other", "/src/other.rs", 1))[0] == "(closure)"


def test_a_name_stays_one_bounded_line():
    [name] = functions("evil\n\x1b[2J" + "x" * 100_000)
    assert name.isprintable()
    assert len(name) <= 300
