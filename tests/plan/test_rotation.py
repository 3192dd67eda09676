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
    for backing in [None, *profile.all_backings]:
        ways = [mix for mix in stale if mix.get("backing") == backing]
        crowded = [mix for mix in ways if mix.get("cpus") == str(many())]
        assert any("threads" in mix or not profile.threads for mix in crowded)


def check_build_ids(mixes, profile):
    for backing in [None, *profile.all_backings]:
        hashed = (mix.get("backing") == backing and "build-id" in mix for mix in mixes)
        assert any(hashed) or not profile.build_id


@pytest.mark.parametrize("sparing", [(), ("heap", "stale-output")])
def test_the_first_round_has_the_known_combinations(profile, values, sparing):
    for seed in range(20):
        rotation, mixes = Rotation(values, str(seed)), []
        rotation.sparing = sparing
        for mix in itertools.islice(rotation.first_round(), 40):
            mixes.append(mix)
            if rotation.is_complete:
                break
        assert len(mixes) <= 26
        assert all(
            any(mix.get(n) == v for mix in mixes) for n in ("heap", "cpus") for v in values[n]
        )
        check_old_outputs(mixes, profile)
        check_build_ids(mixes, profile)


@pytest.mark.parametrize("threaded", [True, False])
def test_the_short_round_has_them_too_and_every_value(profile, values, threaded):
    for seed in range(20):
        mixes = list(Rotation(values, str(seed)).short_round(lambda: threaded))
        assert len(mixes) <= 8 + 2 * len(profile.all_backings)
        check_old_outputs(mixes, profile)
        check_build_ids(mixes, profile)
        for name in values.keys() - (set() if threaded else {"threads", "schedule"}):
            assert {mix[name] for mix in mixes if name in mix} >= set(values[name])
