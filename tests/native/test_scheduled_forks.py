"""A fork of a program that the scheduler holds goes just as a fresh start does."""

import os

import pytest

from linkdet.binary.functions import function_entries
from linkdet.native.effects import EffectsFile
from linkdet.native.schedules import ALL_DECISIONS, SUPPORTED, Probe, Schedule, ScheduleFiles
from linkdet.relink.fork_servers import ByScheduler
from linkdet.system import process

PROGRAM = "threads.c"
pytestmark = pytest.mark.skipif(not SUPPORTED, reason="the scheduler needs x86-64")


@pytest.fixture
def both(sanitized, tmp_path):
    """Return what a fork did, and what a fresh start did."""
    server, effects = ByScheduler(), EffectsFile(tmp_path / "effects")

    def once(run, seed, program, word, watched=()):
        schedule = Schedule(time=1_700_000_000 + seed, seed=seed, decides=(0, ALL_DECISIONS))
        probe = Probe({str(program): watched})
        files = ScheduleFiles(tmp_path, schedule, probe)
        env = {"PATH": os.environ["PATH"], "LINKDET_STATUS": effects.path, **files.variables}
        prefix, variables = sanitized.reach("tracer", {}, env)
        options = {"env": env | variables, "cwd": tmp_path, "timeout": 30, "umask": 0, "grace": 9}
        effects.clear()
        done = run([*prefix, str(program), word], options)
        return done and (done.status, done.stdout, files.read(), effects.read(True, "not reached"))

    yield lambda *args: (
        once(lambda argv, options: server.run("same", argv, options), *args),
        once(lambda argv, options: process.run(argv, **options), *args),
    )
    server.release()


def test_each_schedule_gives_the_same_run(both, compiled, case):
    for seed in range(2):
        forked, fresh = both(seed, compiled(PROGRAM), case)
        assert forked == fresh and fresh[2].decisions


@pytest.mark.parametrize("flags", [(), ("-static",)])
@pytest.mark.parametrize("word", ["addresses", "unlocked"])
def test_the_same_code_runs_at_the_same_addresses(both, compiled, flags, word):
    program = compiled(PROGRAM, *flags)
    for watched in (function_entries(program).addresses, ()):
        forked, fresh = both(1, program, word, watched)
        assert forked == fresh and bool(fresh[2].visits) == bool(watched)


@pytest.mark.parametrize(
    "start", ["time(0)", "alarm(600)", "pthread_create(&id, 0, (void *)getpid, 0)"]
)
def test_a_library_that_reads_the_date_or_starts_something_is_not_held(
    both, compiled, tmp_path, start
):
    source = tmp_path / "early.c"
    source.write_text(
        "#include <pthread.h>\n#include <time.h>\n#include <unistd.h>\nstatic pthread_t id;\n"
        f"__attribute__((constructor)) static void start(void) {{ {start}; }}\n"
    )
    library = compiled(str(source), "-shared", "-fPIC")
    forked, fresh = both(0, compiled(PROGRAM, "-Wl,--no-as-needed", library), "addresses")
    assert fresh and not forked
