"""The tools that generators build with."""

import os

import pytest

from linkdet.cases.generators.builder import Builder
from linkdet.system.errors import ToolMissing
from support import write_files


def archive_with_newer_clang(folder, monkeypatch, archiver):
    """LoongArch is built with the newest clang, which need not be the default one."""
    tools = {"clang-30": f"echo '{folder}/llvm-ar-30'", "llvm-ar-30": archiver}
    write_files(folder, {name: f"#!/bin/sh\n{body}\n" for name, body in tools.items()})
    for name in tools:
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    builder = Builder(folder, "small", 0, "loongarch64", "elf", 0)
    return folder / builder.archive("", [], tool="llvm-ar")


def test_bitcode_is_archived_by_the_tool_of_the_clang_that_made_it(tmp_path, monkeypatch):
    archive = archive_with_newer_clang(tmp_path, monkeypatch, 'echo newer > "$2"')
    assert archive.read_text() == "newer\n"


def test_an_archiver_that_is_too_old_is_a_missing_tool(tmp_path, monkeypatch):
    refusal = """echo "error (Producer: 'LLVM30.1.0' Reader: 'LLVM 14.0.6')" >&2; exit 1"""
    with pytest.raises(ToolMissing, match="too old to read the bitcode of clang-30"):
        archive_with_newer_clang(tmp_path, monkeypatch, refusal)
