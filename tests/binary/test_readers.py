"""The readers of ELF and ar, on what real tools write."""

import subprocess

import pytest

from linkdet.binary import ar, elf
from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.debug_files import debug_section
from linkdet.binary.elf_dynamic import Dynamic, read_dynamic, with_soname
from linkdet.binary.elf_symbols import SymbolTable
from support import need, write_files

LONG_NAME = "a name that is longer than sixteen bytes é.o"


def run(folder, program, *args):
    subprocess.run([need(program), *args], cwd=folder, check=True)


def read(content):
    return elf.ElfFile(Blob.of(bytes(content)))


@pytest.fixture(scope="module", params=["x86_64", "i686", "powerpc64"])
def program(request, tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("elf"), {"a.c": "void _start(void) {}"})
    run(folder, "clang", f"--target={request.param}-linux-gnu", "-fPIC", "-c", "a.c")
    run(folder, "ld.lld", "-shared", "-soname=libone.so.1", "a.o", "-o", "one.so")
    options = ["--build-id=0xc0ffee", "-dynamic-linker=/lib/ld.so", "-rpath=$ORIGIN:/opt"]
    run(folder, "ld.lld", "-pie", *options, "a.o", "one.so", "-o", "out")
    content = (folder / "out").read_bytes()
    assert elf.machine_of(content[:20]) == request.param
    return content


def with_field(content, offset, record, field, value):
    start, size = record.span(field)
    number = value.to_bytes(size, "little" if record.order == "<" else "big")
    return content[: offset + start] + number + content[offset + start + size :]


@pytest.mark.parametrize("stripped", [False, True])
def test_what_a_loader_needs_is_read_with_or_without_section_headers(program, stripped):
    record = read(program).header_record
    file = read(with_field(program, 0, record, "e_shoff", 0) if stripped else program)
    assert file.interpreter() == b"/lib/ld.so"
    assert file.build_id() == bytes.fromhex("c0ffee")
    assert read_dynamic(file) == Dynamic(None, ["libone.so.1"], ["$ORIGIN", "/opt"])


def test_symbols_and_an_added_soname(program):
    file = read(program)
    assert b"_start" in SymbolTable(file, file.find(elf.SYMTAB)).defined()
    assert read_dynamic(read(with_soname(file, "new.so"))).soname == "new.so"


def test_the_number_of_segments_may_be_in_the_null_section(program):
    file = read(program)
    content = with_field(program, 0, file.header_record, "e_phnum", 0xFFFF)
    at, count = file.header["e_shoff"], len(file.segments)
    assert (
        read(with_field(content, at, file.section_record, "sh_info", count)).segments
        == file.segments
    )


def test_a_truncated_file_is_malformed(program):
    for size in (0, 5, 40, len(program) - 1):
        with pytest.raises(Malformed):
            read(program[:size])


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_a_damaged_compressed_section_is_malformed(tmp_path, method):
    write_files(tmp_path, {"a.s": ".section .debug_line\n.fill 1000, 1, 7\n"})
    run(tmp_path, "as", f"--compress-debug-sections={method}", "a.s", "-o", "a.o")
    content = bytearray((tmp_path / "a.o").read_bytes())
    file = read(content)
    assert debug_section(file, b".debug_line")[:] == b"\7" * 1000
    section = file.sections[file.named(b".debug_line") or file.named(b".zdebug_line")]
    stream = section.offset + (12 if method == "zlib-gnu" else 24)
    content[stream] ^= 0xFF
    with pytest.raises(Malformed):
        debug_section(read(content), b".debug_line")


@pytest.mark.parametrize("options", [["rc"], ["--format=bsd", "rc"], ["rcT"]])
def test_the_members_of_an_archive(tmp_path, options):
    files = {"odd.o": b"123", LONG_NAME: b"4567"}
    run(write_files(tmp_path, files), "llvm-ar", *options, "lib.a", *files)
    content = (tmp_path / "lib.a").read_bytes()
    entries = ar.named_entries(Blob.of(content))
    found = {name.decode(): content[body] for entry, name, body in entries if entry.is_member}
    assert found == (dict.fromkeys(files, b"") if "rcT" in options else files)
    with pytest.raises(Malformed):
        list(ar.named_entries(Blob.of(content + bytes(70))))
