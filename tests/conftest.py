import functools
import os

import pytest

import planting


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
