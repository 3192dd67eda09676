"""Forks of a held linker: they are used, hide no fault, and cause none."""

import json
import os
import resource
import select
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from linkdet.native.helpers import load
from linkdet.relink.fork_servers import LEAST_CODE, ByLibrary
from linkdet.system import landlock, process
from planting import SOURCE, check, findings, planted
from support import missing, need, write_files

BY_LIBRARY, BY_SCHEDULER = "LD_PRELOAD", "LINKDET_SCHEDULE"
# The linker's library. START runs in its constructor.
LIBRARY = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
extern char **environ;
long early;
static pid_t started_as;
static int has_variable(const char *start) {
  for (char **each = environ; *each; each++)
    if (!strncmp(*each, start, strlen(start))) return 1;
  return 0;
}
static void *wait_for_ever(void *unused) { return pause(), unused; }
__attribute__((constructor)) static void start(int count, char **words) {
  started_as = getpid();
  early = (START);
}
/* Only one kind of fork has the variable KIND. */
int is_fork(void) { return getpid() != started_as && getenv(KIND); }
/* For the test to see, and past the preload library. */
void mark_fork(void) {
  if (is_fork()) syscall(SYS_mkdirat, 0, MARK, 0777);
}
"""
# Tells what it was given.
PROBE = """
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
static int early_count;
__attribute__((constructor)) static void start(int count) { early_count = count; }
int main(int count, char **words, char **variables) {
  if (!strcmp(words[1], "addresses")) return printf("%p %p", malloc(9 << 20), sbrk(0)) < 0;
  if (!strcmp(words[1], "abort")) abort();
  if (!strcmp(words[1], "hang")) pause();
  if (!strcmp(words[1], "straggle") && !fork()) setsid(), pause();
  struct rlimit files;
  cpu_set_t cpus;
  getrlimit(RLIMIT_NOFILE, &files), sched_getaffinity(0, sizeof cpus, &cpus);
  printf("%d %s %s %o %ld %d %d %d\\n", early_count, program_invocation_short_name, getcwd(0, 0),
         umask(0), files.rlim_cur, CPU_COUNT(&cpus), getchar(), dup(0));
  for (char **word = words; *word; word++) puts(*word);
  while (*variables) fprintf(stderr, "%s\\n", *variables++);
  return count;
}
"""


@pytest.fixture(scope="module")
def ballast(tmp_path_factory):
    """A library with so much code that a fork pays."""
    path = tmp_path_factory.mktemp("ballast") / "ballast.so"
    command = [need("cc"), "-shared", "-Wa,--noexecstack", "-x", "assembler", "-", "-o", path]
    subprocess.run(command, input=f".text\n.skip {LEAST_CODE}\n", text=True, check=True)
    return path


def library(folder, start, kind=BY_LIBRARY):
    """Return the flags that give a program the library."""
    macros = [f"-DSTART={start}", f'-DMARK="{folder}/forked"', f'-DKIND="{kind}"']
    command = [need("cc"), "-shared", "-fPIC", *macros, "-x", "c", "-", "-o", folder / "early.so"]
    subprocess.run(command, input=LIBRARY, text=True, check=True)
    (folder / "early.h").write_text(
        "extern long early;\nint is_fork(void);\nvoid mark_fork(void);\n"
    )
    return ["-include", folder / "early.h", "-Wl,--no-as-needed", folder / "early.so"]


@pytest.fixture
def run(tmp_path, ballast, seed):
    """Return the findings, and whether any link was a fork."""

    def run(start, fault, kind=BY_LIBRARY):
        flags = library(tmp_path, start, kind)
        linker = planted(tmp_path, f"(mark_fork(), {fault})", *flags, ballast)
        done, report = check(tmp_path, linker, "--relinks", 40, "--seed", seed)
        assert done.returncode == bool(findings(report)), done.stdout + done.stderr
        return findings(report), (tmp_path / "forked").exists()

    return run


@pytest.mark.parametrize("kind", [BY_LIBRARY, BY_SCHEDULER])
def test_a_healthy_linker_is_forked(run, kind):
    assert run("0", "0", kind) == ([], True)


def test_what_only_scheduled_forks_show_is_no_finding(run):
    assert run("0", "is_fork()", BY_SCHEDULER) == ([], True)


@pytest.mark.parametrize(
    ("start", "fault"),
    [
        ("count", "early != count"),
        ('access("a.o", F_OK)', "early"),
        ("0", "is_fork() && (abort(), 0)"),
    ],
)
def test_what_only_forks_show_is_no_finding(run, start, fault):
    assert run(start, fault) == ([], True)


def test_forks_of_a_saved_link_are_confined(tmp_path, ballast):
    if not landlock.is_available():
        missing("Landlock")
    linker = planted(tmp_path, "(mark_fork(), is_fork())", *library(tmp_path, "0"), ballast)
    write_files(tmp_path, {"small/root/a.s": SOURCE})
    subprocess.run([need("as"), "a.s", "-o", "a.o"], cwd=tmp_path / "small/root", check=True)
    spec = 'captured_from = "planted"\ncwd = "root"\nlink = "a.o -o out"\n'
    done, report = check(tmp_path, linker, "--relinks", 30, spec=spec)
    assert "a reused start of the linker differed" in json.dumps(report), done.stdout
    assert not findings(report) and not (tmp_path / "forked").exists()


@pytest.mark.parametrize(
    ("start", "fault", "trigger"),
    [
        ('has_variable("TZ=WEST")', "early", "machine"),
        ("time(0)", "labs(early - input_time()) > 1000000 && mapped", "clock"),
        ("*(long *)getauxval(AT_RANDOM)", 'stamp("SLOT", early)', "repeat"),
        ("0", 'stamp("SLOT", (long)malloc(1) >> 4)', "repeat"),
    ],
)
def test_what_is_drawn_at_the_start_still_shows(run, start, fault, trigger):
    found, _ = run(start, fault)
    assert any(trigger in finding["triggers"] for finding in found)


def test_a_rare_fault_that_a_fork_shows_first_is_found_by_fresh_starts(run, tmp_path):
    """It shows in the first fork, and then only in the 20th call from there."""
    after_a_fork = f'!access("{tmp_path}/forked", F_OK)'
    found, forked = run("0", f"{after_a_fork} && (call() == 1 || call() == 20)")
    assert forked and len(found) == 1


@pytest.fixture
def env():
    return load(Path(os.environ["LINKDET_CACHE"])).reach("preload", {}, {})[1]


@pytest.fixture
def server():
    made = ByLibrary()
    yield made
    made.release()


@pytest.fixture
def probe(tmp_path, ballast):
    def build(start="0", libraries=(ballast,)):
        flags = [*library(tmp_path, start), *libraries]
        command = [need("cc"), *flags, "-x", "c", "-", "-o", tmp_path / "probe"]
        subprocess.run(command, input=PROBE, text=True, check=True)
        return str(tmp_path / "probe")

    return build


def options(env, timeout=60):
    return {"env": env, "cwd": "/usr", "timeout": timeout, "umask": 0o077, "grace": 0.05}


def fork(server, argv, env, timeout=60):
    return server.run(argv[0], argv, options(env, timeout))


def test_a_fork_is_given_what_a_fresh_start_is(server, probe, env):
    argv, allowed = [probe(), "", "two words"], os.sched_getaffinity(0)
    assert fork(server, argv[:2], env).status == 2
    env |= {"WORD": "\udcff ="}
    os.sched_setaffinity(0, [min(allowed)])
    try:
        with process.soft_limits({resource.RLIMIT_NOFILE: 99}):
            forked, fresh = fork(server, argv, env), process.run(argv, **options(env))
    finally:
        os.sched_setaffinity(0, allowed)
    assert forked.stdout.startswith(b"3 probe /usr 77 99 1 -1 3\n")
    assert (forked.status, forked.stdout, forked.stderr) == (3, fresh.stdout, fresh.stderr)


def test_forks_allocate_at_other_addresses(server, probe, env):
    argv = [probe(), "addresses"]
    said = [fork(server, argv, env).stdout.split() for _ in range(6)]
    assert all(len(set(addresses)) > 1 for addresses in zip(*said, strict=True))


def test_a_fork_cannot_be_given_other_libraries(server, probe, env):
    argv = [probe(), "word"]
    assert fork(server, argv, env)
    assert not fork(server, argv, env | {"LD_LIBRARY_PATH": "/"})


@pytest.mark.parametrize(
    ("word", "timeout", "ending"),
    [("abort", 60, "SIGABRT"), ("hang", 0.1, "timed out"), ("straggle", 60, "status 2")],
)
def test_a_fork_that_goes_wrong_ends_the_held_linker(server, probe, env, word, timeout, ending):
    program = probe()
    assert fork(server, [program, "word"], env)
    assert ending in fork(server, [program, word], env, timeout).ending()
    assert not server.held.is_alive


def test_a_held_linker_is_no_straggler_and_dies_with_its_worker(probe, env):
    script = f"""
from linkdet.relink.fork_servers import ByLibrary
from linkdet.system import process
process.contain()
server = ByLibrary()
for command, lingers in ("true", False), ("setsid sleep 600 >&- 2>&- &", True), ("true", False):
    assert server.run({probe()!r}, ["probe", "word"], {options(env)!r}).status == 2
    done = process.run(["sh", "-c", command], env={{}}, cwd="/", timeout=60, grace=0.5)
    assert done.lingered == lingers
print(*process.spared, flush=True)
input()
"""
    with (
        subprocess.Popen([sys.executable, "-c", script], stdin=PIPE, stdout=PIPE) as worker,
        open(os.pidfd_open(int(worker.stdout.readline()))) as ended,
    ):
        worker.kill()
        assert select.select([ended], [], [], 60)[0]


@pytest.mark.parametrize(
    "start",
    ["time(0)", "sysconf(_SC_NPROCESSORS_ONLN)", "pthread_create(malloc(8), 0, wait_for_ever, 0)"],
)
def test_a_library_that_asks_the_machine_or_starts_a_thread_is_not_held(server, probe, env, start):
    assert not fork(server, [probe(start), "word"], env)


def test_a_small_linker_is_not_held(server, probe, env):
    assert not fork(server, [probe(libraries=()), "word"], env)


def test_most_links_of_a_real_lld_are_forks_that_agree(tmp_path):
    """It is stripped, so its survey is a question with a family of its own."""
    script = """
import sys
from linkdet.cli import main
from linkdet.relink.forks import Forks
settles = Forks.settles
def telling(self, seen):
    print(settled := settles(self, seen), self.was_fork, file=sys.stderr, flush=True)
    return settled
Forks.settles = telling
sys.exit(main())
"""
    args = ["run", "--linker", need("ld.lld-22"), "--only", "section-padding", "--relinks", "24"]
    command = [sys.executable, "-c", script, *args]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "False True" not in done.stderr and done.stderr.count("True True") >= 12
