"""What the profiles say about linkers that are not here, as read from their source."""

from linkdet.linkers.profile import built_in_profiles

PROFILES = {profile.kind: profile for profile in built_in_profiles()}


def test_eld_keeps_a_cases_own_thread_option_and_has_its_parallel_passes_tried():
    # The last of --threads, --no-threads and --enable-threads wins.
    assert PROFILES["eld"].threads_variation(4) == "--thread-count=4"
    assert "--thread-count=1" in PROFILES["eld"].threads_variation(1)
    assert "--enable-threads=all" in PROFILES["eld"].backings


def test_a_flag_that_mold_ignores_is_not_claimed_as_varied():
    assert "--no-mmap-output-file" not in PROFILES["mold"].backings
