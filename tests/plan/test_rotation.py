"""The first round joins the conditions that each known kind of fault needs, whatever the seed."""

import itertools

import pytest

from linkdet.conditions.base import many
from linkdet.conditions.catalogue import Catalogue
from linkdet.linkers.profile import built_in_profiles
from linkdet.plan.rotation import Rotation


@pytest.fixture(params=built_in_profiles(), ids=lambda profile: profile.kind)
def profile(request):
    return request.param


@pytest.fixture
def values(profile):
    conditions = Catalogue().conditions
    return {name: each for name in conditions if (each := conditions[name].values(profile))}


def check_old_outputs(mixes, profile):
    stale = [mix for mix in mixes if mix.get("stale-output") == "longer"]
    assert any("threads" not in mix and "heap" in mix for mix in stale)
    for backing in [None, *profile.backings]:
        ways = [mix for mix in stale if mix.get("backing") == backing]
        crowded = [mix for mix in ways if mix.get("cpus") == str(many())]
        assert any("threads" in mix or not profile.threads for mix in crowded)


def check_build_ids(mixes, profile):
    for backing in [None, *profile.backings]:
        hashed = (mix.get("backing") == backing and "build-id" in mix for mix in mixes)
        assert any(hashed) or not profile.build_id
    old_outputs = {mix.get("stale-output") for mix in mixes if "build-id" in mix}
    assert old_outputs <= {None, "longer", "shorter"}


@pytest.mark.parametrize("sparing", [(), ("heap", "stale-output")])
@pytest.mark.parametrize("threaded", [True, False])
def test_the_first_round_has_the_known_combinations(profile, values, sparing, threaded):
    for seed in range(20):
        rotation, mixes = Rotation(values, str(seed), sparing), []
        stream = rotation.stream(lambda: threaded)
        while not rotation.has_covered(len(mixes), threaded):
            mixes.append(next(stream))
        assert len(mixes) <= 30
        assert sum(mix.get("schedule") == "the scheduler" for mix in mixes) == 7 * threaded
        assert all(
            any(mix.get(n) == v for mix in mixes) for n in ("heap", "cpus") for v in values[n]
        )
        check_old_outputs(mixes, profile)
        check_build_ids(mixes, profile)


def test_two_mixes_apply_every_condition_that_costs_no_further_link(values):
    first, second = itertools.islice(Rotation(values, "").stream(), 2)
    assert first.keys() == second.keys() == values.keys() - {"build-id", "schedule", "language"}


def test_an_old_output_of_the_right_size_comes_without_a_build_id():
    values = {"stale-output": ["longer", "shorter", "same size", "earlier"], "build-id": ["sha1"]}
    for seed in range(20):
        mixes = itertools.islice(Rotation(values, str(seed)).stream(), 18)
        met = {mix.get("stale-output") for mix in mixes if "build-id" not in mix}
        assert {"same size", "earlier"} <= met
