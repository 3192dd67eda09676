import os
import subprocess
import sys

import pytest

from linkdet.native.building import RECIPES, SOURCES
from linkdet.native.helpers import load
from support import need

LOAD = """
import os, sys, pathlib
from linkdet.native.helpers import load
helpers = load(pathlib.Path(sys.argv[1]))
if not os.fork():
    sys.exit()
os.wait()
print(helpers.folder.parent.parent, helpers.routes(), helpers.self_test("preload", {"cpus": 9}).ok)
"""


@pytest.mark.slow
def test_a_useless_cache_gives_way_to_a_temporary_folder(tmp_path):
    cache, temporary = tmp_path / "cache", tmp_path / "tmp"
    temporary.mkdir()
    cache.touch()
    env = {**os.environ, "TMPDIR": str(temporary)}
    said = subprocess.check_output([sys.executable, "-c", LOAD, cache], env=env, text=True)
    assert said == f"{temporary} ['preload', 'tracer'] True\n"
    assert not any(temporary.iterdir())


def test_without_a_compiler_there_is_no_route(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    helpers = load(tmp_path / "cache")
    assert "C compiler" in helpers.missing
    assert helpers.routes() == []


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["cc", "clang", "aarch64-linux-gnu-gcc"])
def test_the_sources_compile_without_a_warning(compiler, tmp_path):
    for recipe in RECIPES.values():
        command = f"{need(compiler)} -Wall -Wextra -Werror -o {tmp_path}/built {recipe}"
        done = subprocess.run(command, shell=True, cwd=SOURCES, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
