"""A pass names all that the linker asked of its machine and no condition varied."""

import pytest

from linkdet.report.not_varied import USUAL
from linkdet.system.text import matches
from planting import check, findings, planted, scripted
from support import ROOT, linkdet, need, read_report

# Each is asked, and changes nothing.
UNKNOWN = {
    "NOBODY_KNOWS_THIS": 'getenv("NOBODY_KNOWS_THIS")',
    "/proc/swaps": 'fopen("/proc/swaps", "r")',
    "/opt/no/such/file": 'access("/opt/no/such/file", F_OK)',
    "$HOME/.plantedrc": 'fopen(strcat(strcpy(calloc(1, 999), getenv("HOME")), "/.plantedrc"), "r")',
    ".git/HEAD": 'access(".git/HEAD", F_OK)',
    "getpriority": "getpriority(PRIO_PROCESS, 0)",
    "getrlimit RLIMIT_CORE": "soft_limit(RLIMIT_CORE)",
    "sysconf _SC_LEVEL2_CACHE_SIZE": "sysconf(_SC_LEVEL2_CACHE_SIZE)",
    "/etc/localtime": 'readlink("/etc/localtime", calloc(1, 99), 98)',
    "standard input": "fstat(0, calloc(1, 999))",
    "system call 999": "syscall(999)",
}
KNOWN = {
    "SHELL": ('getenv("SHELL")', "machine"),
    "/proc/meminfo": ('fopen("/proc/meminfo", "r")', "machine"),
    "uname": ("node_name()", "machine"),
    "getcwd": ("getcwd(0, 0)", "directory"),
    "sched_getaffinity": ("cpus()", "cpus"),
}


def asking(folder, *flags):
    calls = [*UNKNOWN.values(), *(call for call, _ in KNOWN.values())]
    return planted(folder, f"({', '.join(f'kept((long){call})' for call in calls)})", *flags)


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_what_no_table_knows_is_named(tmp_path, flags):
    done, report = check(tmp_path, asking(tmp_path, *flags), "--relinks", 4)
    assert (done.returncode, findings(report)) == (0, [])
    asked = report["cases"][0]["coverage"]["asked"]
    assert {name: asked[name] for name in UNKNOWN} == dict.fromkeys(UNKNOWN)
    assert {name: asked[name] for name in KNOWN} == {name: by for name, (_, by) in KNOWN.items()}
    assert not [name for name in asked if "a.o" in name or "libc.so" in name]
    (line,) = (line for line in done.stdout.splitlines() if "and not varied" in line)
    assert all(name in line for name in UNKNOWN) and "SHELL" not in line


def test_what_the_c_library_or_make_would_tell_is_named(tmp_path):
    calls = 'dladdr(main, calloc(1, 99)) + pathconf(".", _PC_NAME_MAX) + !*environ'
    calls += ' + (long)localtime(&(time_t){0}) + !getenv("MAKEFLAGS")'
    _, report = check(tmp_path, planted(tmp_path, f"kept({calls})"), "--relinks", 4)
    asked = report["cases"][0]["coverage"]["asked"]
    names = ("dladdr", "pathconf _PC_NAME_MAX", "environ", "jobserver")
    assert {name: asked[name] for name in names} == dict.fromkeys(names)
    assert asked["/etc/localtime"] == "machine"


def test_what_is_switched_off_or_cannot_be_seen_is_named(tmp_path):
    linker = asking(tmp_path, "-static", "-s")
    _, report = check(tmp_path, linker, "--relinks", 4, "--vary=-machine,+host")
    asked = report["cases"][0]["coverage"]["asked"]
    assert (asked["uname"], asked["/proc/meminfo"]) == ("machine", None)
    assert asked["unseen variables"] is None


def test_a_linker_that_fails_under_a_tracer_passes_and_says_so(tmp_path):
    linker = scripted(tmp_path, "grep -q 'TracerPid:.0' /proc/$$/status && link")
    done, report = check(tmp_path, linker, "--relinks", 2, "--vary=-schedule")
    assert (done.returncode, findings(report)) == (0, [])
    assert report["cases"][0]["coverage"]["asked"]["unseen system calls"] is None


@pytest.mark.parametrize("linker", ["ld.bfd", "ld.gold", "ld.lld-22", "mold-2.40.4"])
def test_the_manual_has_all_that_a_well_known_linker_asks(tmp_path, linker):
    linkdet("run", "--linker", need(linker), "--only", "c-pie", "--relinks", 4, cwd=tmp_path)
    asked = read_report(tmp_path / "linkdet-out")["cases"][0]["coverage"]["asked"]
    # What else the C library reads depends on the system.
    calls = {name for name, by in asked.items() if not by and "/" not in name}
    assert calls and all(any(matches(name, glob) for glob in USUAL) for name in calls), calls


def test_the_manual_gives_a_reason_for_each_usual_question():
    manual = (ROOT / "docs/conditions.md").read_text()
    assert [glob for glob in USUAL if f"`{glob}`" not in manual] == []
