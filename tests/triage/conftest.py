import functools
import os

import pytest

from core import planting

# CI runs each test with one seed. LINKDET_TEST_SEEDS=5 shows that none depends on it.
SEEDS = range(int(os.environ.get("LINKDET_TEST_SEEDS", "1")))


@pytest.fixture(params=SEEDS)
def check(request, tmp_path):
    """`planting.check` in the test's folder, with a seed."""

    @functools.wraps(planting.check)
    def seeded(linker, *args, **options):
        return planting.check(tmp_path, linker, "--seed", request.param, *args, **options)

    return seeded
