import functools

import pytest

import planting


@pytest.fixture
def check(seed, tmp_path):
    """`planting.check` in the test's folder, with a seed."""

    @functools.wraps(planting.check)
    def seeded(linker, *args, **options):
        return planting.check(tmp_path, linker, "--seed", seed, *args, **options)

    return seeded
