"""Linkers with a sanitizer, another C library or children that outlive them."""

import signal
import subprocess

import pytest

from linkdet.native.building import PRELOAD
from support import need

STOPPED = 1_700_000_000
EVERYTHING = {"clock_at": STOPPED, "cpus": 33, "heap": 0xA5, "delay": 100, "aim": 300, "seed": 1}
BUILDS = {
    "gcc-address": ("gcc", "-fsanitize=address"),
    "gcc-thread": ("gcc", "-fsanitize=thread"),
    "gcc-leak": ("gcc", "-fsanitize=leak"),
    "clang-address": ("clang", "-fsanitize=address"),
    "clang-thread": ("clang", "-fsanitize=thread"),
    "musl": ("musl-gcc",),
}
DIRTY = {
    "preload": set(BUILDS) - {"clang-thread"},
    "tracer": {"gcc-address", "clang-address"},
}


@pytest.mark.parametrize("build", BUILDS)
def test_every_request_arrives(under, compiled, route, build, tmp_path):
    compiler, *flags = BUILDS[build]
    program = compiled("typical.c", *flags, compiler=compiler)
    if build != "musl" and subprocess.run([program], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("this sanitizer does not work with this kernel's address randomisation")
    outcome, effects = under(route, EVERYTHING, program)
    date, cpus, byte = map(int, outcome.stdout.split())
    assert (date, cpus, outcome.stderr) == (STOPPED, 33, b"")
    assert effects.threads >= 3 and str(tmp_path / "made") in effects.written
    assert not effects.unreached and not effects.beyond_preload
    if build in DIRTY[route]:
        assert byte == 0xA5
    if route == "preload":
        assert bool(effects.allocations) == (byte == 0xA5)


def test_the_users_own_sanitizer_options_are_kept(under, compiled):
    program = compiled("typical.c", "-fsanitize=address", compiler="gcc")
    outcome = under("preload", {}, program, env={"ASAN_OPTIONS": "atexit=1"})[0]
    assert b"AddressSanitizer exit stats" in outcome.stderr


def test_the_library_needs_no_version_of_any_symbol(helpers):
    command = [need("readelf"), "--dynamic", helpers.folder / PRELOAD]
    dynamic = subprocess.run(command, capture_output=True, check=True).stdout
    assert b"NEEDED" in dynamic and b"VERNEED" not in dynamic


@pytest.mark.parametrize(("ending", "status"), [("exit 3", 3), ("kill -SEGV $$", -signal.SIGSEGV)])
@pytest.mark.parametrize("straggler", ["", "sleep 100 &"])
def test_the_tracer_ends_as_the_linker_does(under, straggler, ending, status):
    outcome = under("tracer", {}, "sh", "-c", f"{straggler} {ending}", passes=False, grace=0.1)[0]
    assert (outcome.status, outcome.timed_out) == (status, False)
    assert outcome.lingered or not straggler


def test_a_straggler_stays_traced_after_the_exit(helpers, tmp_path):
    prefix, env = helpers.reach("tracer", {"clock_at": STOPPED}, {})
    command = [*prefix, "/bin/sh", "-c", "exec 3<&0; (read go <&3; /bin/date +%s) &"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe) as tracer:
        assert tracer.wait(30) == 0
        assert int(tracer.communicate(b"go\n")[0]) == STOPPED
