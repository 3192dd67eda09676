"""The code that wrote a byte is named, whichever way the byte takes to the file."""

import subprocess
from pathlib import Path

import pytest

from linkdet.native.building import TRACER
from linkdet.native.watching import read_provenance
from linkdet.source.writer import find_writer
from support import need

SOURCE = Path(__file__).with_name("writing.c")
SLOT = 5000
BUILDS = {
    "dynamic": ["-g"],
    "static": ["-g", "-static"],
    "no-unwind-tables": ["-g", "-fno-asynchronous-unwind-tables"],
    "symbols-only": ["-fno-asynchronous-unwind-tables"],
}
WAYS = (
    "mapping write global stack pwrite writev stdio stdout copy short-copy grown decoy thread fork"
)


def line_of(comment):
    lines = SOURCE.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"/* {comment} */"))


@pytest.fixture(scope="module")
def built(tmp_path_factory, sanitized):
    folder = tmp_path_factory.mktemp("writing")
    for name, flags in BUILDS.items():
        command = [need("gcc"), "-O1", "-pthread", *flags, SOURCE, "-o", folder / name]
        subprocess.run(command, check=True)
    (folder / TRACER).symlink_to(sanitized.folder / TRACER)
    return folder


def writer(built, folder, command, offset=SLOT, output=None):
    def link(watch):
        variables = watch.variables(output or folder / "out", folder / "log")
        env = {"MALLOC_PERTURB_": "90", "LSAN_OPTIONS": "detect_leaks=0", **variables}
        subprocess.run(
            [built / TRACER, *command], env=env, cwd=folder, check=True, capture_output=True
        )
        return read_provenance((folder / "log").read_bytes())

    return find_writer(link, offset)


@pytest.mark.parametrize(
    ("build", "way"),
    [("dynamic", way) for way in WAYS.split()]
    + [("static", way) for way in ("mapping", "write", "global", "stdio", "copy")]
    + [("no-unwind-tables", "mapping")],
)
def test_the_last_writer_is_named_with_its_line(built, tmp_path, build, way):
    stream = 1 if way == "stdout" else None
    source = writer(built, tmp_path, [built / build, way, "out"], output=stream)
    assert [frame.function for frame in source.wrote[:3]] == ["put_stamp", "write_header", "fill"]
    assert (source.wrote[0].file, source.wrote[0].line) == (str(SOURCE), line_of("stamp"))
    assert not source.unwritten


def test_without_unwind_tables_no_ended_call_is_on_the_stack(built, tmp_path):
    source = writer(built, tmp_path, [built / "symbols-only", "stack", "out"])
    functions = [frame.function for frame in source.wrote]
    assert functions == ["write_header", "fill", "write_from_stack", "main"]
    assert source.wrote[0].file is None


def test_a_byte_that_the_kernel_fills_in_is_the_caller_s(built, tmp_path):
    source = writer(built, tmp_path, [built / "dynamic", "read", "out"])
    assert [(frame.function, frame.line) for frame in source.wrote] == [("main", line_of("read"))]


@pytest.mark.parametrize("way", ["gap-in-mapping", "gap-in-heap", "gap-in-stack", "hole"])
def test_an_unwritten_byte_gets_the_writer_before_it(built, tmp_path, way):
    source = writer(built, tmp_path, [built / "dynamic", way, "out"], SLOT + 1)
    assert source.unwritten
    assert (source.wrote[0].function, source.wrote[0].line) == ("write_body", line_of("body"))


def test_an_output_that_no_watched_process_wrote_has_no_writer(built, tmp_path):
    (tmp_path / "old").write_bytes(bytes(2 * SLOT))
    command = [built / "dynamic", "mapping", "out"]
    assert writer(built, tmp_path, command, output=tmp_path / "old") is None
