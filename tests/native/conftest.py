import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

from linkdet.native.effects import EffectsFile
from linkdet.native.helpers import load
from linkdet.native.schedules import ScheduleFiles
from linkdet.system import process
from support import need

PROGRAMS = Path(__file__).with_name("programs")


def pytest_generate_tests(metafunc):
    """A test with a `case` runs for each CASE of the program that its module names."""
    if "case" in metafunc.fixturenames:
        source = (PROGRAMS / metafunc.module.PROGRAM).read_text()
        metafunc.parametrize("case", re.findall(r"CASE\((\w+)\)", source))


@pytest.fixture(scope="session")
def helpers(private_cache):
    loaded = load(Path(os.environ["LINKDET_CACHE"]))
    assert loaded.routes() == ["preload", "tracer"], loaded.missing
    return loaded


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    @functools.cache
    def compile_(source, *flags, compiler=None):
        program = tmp_path_factory.mktemp("program") / Path(source).stem
        compiler = need(compiler or ("c++" if source.endswith(".cc") else "cc"))
        options = ["-w", "-fno-builtin", "-pthread", *flags]
        subprocess.run([compiler, *options, PROGRAMS / source, "-o", program], check=True)
        return program

    return compile_


@pytest.fixture(params=["preload", "tracer"])
def route(request):
    return request.param


@pytest.fixture
def program(request, compiled, route):
    """The module's program, linked statically for the tracer."""
    return compiled(request.module.PROGRAM, *["-static"] * (route == "tracer"))


@pytest.fixture
def under(sanitized, tmp_path):
    """Run a command in tmp_path. Return its outcome and its effects."""
    effects = EffectsFile(tmp_path / "effects")

    def run(route, request, *command, env=None, passes=True, **options):
        env = {"PATH": os.environ["PATH"], "LINKDET_STATUS": effects.path, **(env or {})}
        prefix, variables = sanitized.reach(route, request, env)
        effects.clear()
        outcome = process.run(
            [*prefix, *command], env=env | variables, cwd=tmp_path, timeout=30, **options
        )
        assert not re.search(rb"Sanitizer: |runtime error: ", outcome.stderr), (
            outcome.stderr.decode()
        )
        assert outcome.ok or not passes, f"{request}: {outcome.describe()}"
        return outcome, effects.read(route == "tracer", "not reached")

    return run


@pytest.fixture
def scheduled(under, tmp_path):
    def run(schedule, *command, probe=None, **options):
        files = ScheduleFiles(tmp_path, schedule, probe)
        outcome, _ = under("tracer", {}, *map(str, command), env=files.variables, **options)
        return outcome.stdout.decode(), files.read()

    return run
