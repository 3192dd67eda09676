"""Bundled cases that once raised a false alarm on a healthy linker, and what a suite adopts."""

import os
import shutil
import subprocess

import pytest

from linkdet.cases.spec_file import read_spec
from support import ROOT, linkdet, need


@pytest.mark.parametrize(
    ("linker", "case", "relinks"),
    [
        # gcc hands all arguments over in a response file, and deletes it.
        ("ld.bfd", "lto-gcc-side-files", 3),
        # lld has no --mmap-output-file for MinGW.
        ("ld.lld-22", "mingw-program", 12),
        # Its PDB records the thread count.
        ("ld.lld-22", "mingw-arm64", 5),
        # Its date is a hash that follows the directory in the PDB.
        ("lld-link-22", "coff-publics", 3),
    ],
)
def test_a_healthy_linker_passes(tmp_path, linker, case, relinks):
    args = ("--linker", need(linker), "--only", case, "--relinks", relinks)
    done = linkdet("run", *args, cwd=tmp_path)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("suite", "baseline", "status"), [(1, [], 0), (2, [], 1), (1, ["--baseline", "ld.bfd"], 1)]
)
def test_a_fault_that_needs_the_new_ties_waits_for_their_suite(tmp_path, suite, baseline, status):
    linker = tmp_path / "ld"
    linker.write_text(
        f'#!/bin/sh\n{need("ld.bfd")} "$@" || exit\n'
        "! grep -qs sections_follower out || od -An -N16 -tx1 /dev/urandom >> out\n"
    )
    linker.chmod(0o755)
    (tmp_path / "linkdet.toml").write_text(f"suite = {suite}\n")
    args = ("--linker", linker, "--only", "section-sort-name", "--relinks", 2, *baseline)
    done = linkdet("run", *args, cwd=tmp_path)
    assert done.returncode == status, done.stdout


def test_an_x86_case_is_assembled_for_x86_on_an_aarch64_host(tmp_path):
    folder = shutil.copytree(ROOT / "fixtures" / "errors-range", tmp_path / "case")
    env = {"CC": need("aarch64-linux-gnu-gcc"), "LINKDET_TRIPLE": "x86_64-linux-gnu"}
    command = read_spec(folder)[0].compile
    subprocess.run(command, shell=True, cwd=folder, env=os.environ | env, check=True)
    assert (folder / "high-1.o").read_bytes()[18] == 62  # EM_X86_64
