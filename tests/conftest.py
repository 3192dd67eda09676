import functools
import os
import subprocess

import pytest

import planting
from linkdet.native.building import PRELOAD, RECIPES, SOURCES, TRACER
from linkdet.native.helpers import Helpers
from support import linkdet, need

_SANITIZERS = {
    TRACER: "-O1 -fsanitize=address,undefined -fno-sanitize-recover"
    " -static-libasan -static-libubsan",
    # It takes the place of malloc and may need no library, so it can only trap.
    PRELOAD: "-fsanitize=undefined -fsanitize-undefined-trap-on-error",
}


def pytest_itemcollected(item):
    if _runs_linkdet(item.module):
        item.add_marker("slow")


@functools.cache
def _runs_linkdet(module):
    """Each whole run takes about a second, so such a file's tests are all slow."""
    values = vars(module).values()
    return any(each is linkdet or getattr(each, "__module__", "") == "planting" for each in values)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the developer's own linkdet cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LINKDET_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=range(int(os.environ.get("LINKDET_TEST_SEEDS", "1"))))
def seed(request):
    """CI runs each test with one seed. LINKDET_TEST_SEEDS=5 shows that none depends on it."""
    return request.param


@pytest.fixture
def check(seed, tmp_path):
    """`planting.check` in the test's folder, with a seed."""

    @functools.wraps(planting.check)
    def seeded(linker, *args, **options):
        return planting.check(tmp_path, linker, "--seed", seed, *args, **options)

    return seeded


@pytest.fixture(scope="session")
def sanitized(tmp_path_factory):
    """The helpers, built with sanitizers. Their own tests use these, and all others the usual."""
    folder = tmp_path_factory.mktemp("sanitized")
    for name, recipe in RECIPES.items():
        command = f"{need('gcc')} -g -o {folder / name} {recipe} {_SANITIZERS.get(name, '')}"
        subprocess.run(command, shell=True, cwd=SOURCES, check=True)
    return Helpers(folder)
