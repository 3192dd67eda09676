"""A recorded link keeps the variables that its linker uses, whatever their names, and no other."""

import subprocess

import pytest

from capture.capturing import cases_in, shell, spec_of
from planting import SOURCE, scripted
from support import linkdet, need, write_files

# Words that large programs hold by chance are among them.
SECRETS = "DB_PASS=hush DSN=hush KEY=hush NAME=hush PIN=42"
# FAST and WELD_LOG_THREADS change nothing that one link shows. WELD_STRIP is never spelt out.
C = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
extern char **environ;
int main(int count, char **args) {
  char *words[count + 2];
  memcpy(words, args, count * sizeof *args);
  words[count] = words[count + 1] = NULL;
  if (getenv("FAST") && getenv("WELD_LOG_THREADS")) usleep(1);
  for (char **each = environ; *each; each++)
    if (!strncmp(*each, "WELD_", 5) && (*each)[5] == 'S') words[count] = "-s";
  execvp("ld.bfd", words);
  return puts("KEY") + puts("NAME");
}
"""
RUST = """
use std::{env, os::unix::process::CommandExt, process::Command};
fn main() {
    if env::var("FAST").is_ok() && env::var("WELD_LOG_THREADS").is_ok() { std::thread::yield_now() }
    let strip = env::vars().any(|(name, _)| name.starts_with("WELD_S")).then_some("-s");
    panic!("KEY NAME {}", Command::new("ld.bfd").args(env::args().skip(1)).args(strip).exec());
}
"""
BUILDS = {
    "dynamic C": ["cc", "weld.c"],
    "static C": ["cc", "-static", "-s", "weld.c"],
    "dynamic Rust": ["rustc", "weld.rs"],
    "static Rust": ["rustc", "-Ctarget-feature=+crt-static", "-Cstrip=symbols", "weld.rs"],
}


def recorded(tree, linker, script, env=None):
    write_files(tree, {"a.s": SOURCE})
    shell("as a.s -o a.o", tree)
    words = ("--linker", linker, "--out", "cases", "--", "sh", "-c", script)
    done = linkdet("capture", *words, cwd=tree, env=env)
    assert done.returncode == 0, done.stderr
    files = (path for path in (tree / "cases").rglob("*") if path.is_file())
    assert not [path for path in files if b"hush" in path.read_bytes()]
    return {name: spec_of(case) for name, case in cases_in(tree / "cases").items()}


@pytest.mark.parametrize("build", BUILDS.values(), ids=BUILDS)
def test_an_unknown_linker_keeps_its_own_switches(tmp_path, build):
    write_files(tmp_path, {"weld.c": C, "weld.rs": RUST})
    subprocess.run([need(build[0]), *build[1:], "-o", "weld"], cwd=tmp_path, check=True)
    switches = {"FAST": "1", "WELD_LOG_THREADS": "main,io", "WELD_STRIP": "all"}
    words = " ".join(map("=".join, switches.items()))
    specs = recorded(tmp_path, "./weld", f"{words} {SECRETS} ./weld a.o -o out")
    assert specs["out"]["env"] == switches


def test_a_wrapper_keeps_the_switches_of_the_linker_behind_it(tmp_path):
    write_files(tmp_path, {"wrapper": f'#!/bin/sh\nexec {need("ld.lld")} "$@"\n'})
    (tmp_path / "wrapper").chmod(0o755)
    specs = recorded(tmp_path, "./wrapper", f"LLD_IN_TEST=1 {SECRETS} ./wrapper a.o -o out")
    assert specs["out"]["env"] == {"LLD_IN_TEST": "1"}


def test_mold_keeps_its_switch_but_not_one_that_asks_for_a_reproducer(tmp_path):
    script = f"export MOLD_DEBUG=1 MOLD_REPRO=1 {SECRETS}; mold a.o -o out; mold -run true hush"
    specs = recorded(tmp_path, need("mold"), script, env={"OUTER_PASS": "hush"})
    assert specs["out"]["env"] == {"MOLD_DEBUG": "1"}


def test_a_variable_of_the_user_is_never_saved_but_is_named_if_the_linker_uses_it(tmp_path):
    specs = recorded(tmp_path, need("mold"), "mold -r a.o -o out", env={"MOLD_DEBUG": "hush"})
    assert "env" not in specs["out"]
    assert "MOLD_DEBUG" in specs["out"]["recorded"]["not_comparable"]


def test_trying_a_variable_changes_nothing_outside_the_copy(tmp_path):
    body = 'for word; do case $word in --note=*) echo x >> "${word#*=}";; esac; done; $ld a.o'
    linker = scripted(write_files(tmp_path / "bin", {"empty": ""}), body)
    recorded(tmp_path, linker, f"UNUSED=word {linker} a.o --note={tmp_path}/notes")
    assert (tmp_path / "notes").read_text() == "x\n"
    assert len((tmp_path / "bin/scripted-ld.calls").read_text()) > 1
