"""A long link gets longer delays, and a seed decides only one stretch of it."""

from types import SimpleNamespace

import pytest

from linkdet.cases.discover import discover
from linkdet.conditions.schedule import EVEN, EXPLORED
from linkdet.native.schedules import ALL_DECISIONS, SUPPORTED, Schedule
from linkdet.relink.relinker import Relinker
from linkdet.relink.stage import Stage
from linkdet.run.linking import link_fitted
from linkdet.session import Options, open_session
from linkdet.triage.schedules.explore import TO_BLAME, Explorer
from linkdet.triage.schedules.shrink import smallest_schedule
from linkdet.triage.schedules.survey import TEAM
from planting import small_case
from support import need

pytestmark = pytest.mark.skipif(not SUPPORTED, reason="the scheduler needs x86-64")


@pytest.fixture
def relinker(tmp_path):
    case = discover([small_case(tmp_path / "small")], [])[0][0]
    with open_session(Options(linker=need("ld.lld"))) as session:
        workspace = link_fitted(session, case, tmp_path / "scratch", session.linker)
        stage = Stage(workspace.stage, workspace.recorder.pristine, workspace.links[0], {})
        relinker = Relinker(session.harness, session.linker, stage, tmp_path / "relinks", 60)
        relinker.start()
        yield relinker


def seeded_ranges(explorer):
    links = (explorer.relink({**TEAM, "schedule": EXPLORED}) for _ in range(14))
    return [seen.schedule.decides for seen in links if seen.schedule.seed]


def test_a_short_link_is_decided_whole(relinker):
    relinker.seconds = 0.01
    assert relinker.launch({"schedule": EVEN}).request["delay"] == 200
    assert set(seeded_ranges(Explorer(relinker, 1))) == {(0, ALL_DECISIONS)}


def test_a_long_link_is_decided_in_stretches_until_it_is_blamed(relinker):
    relinker.seconds, explorer = 0.6, Explorer(relinker, 1)
    assert relinker.launch({"schedule": EVEN}).request["delay"] == 800
    assert {end - first for first, end in seeded_ranges(explorer)} == {2000, ALL_DECISIONS}
    explorer.kinds = TO_BLAME
    assert set(seeded_ranges(explorer)) == {(0, ALL_DECISIONS)}


def test_a_stretch_is_cut_down_from_its_own_start():
    def shows(schedule):
        first, end = schedule.decides
        # An earlier decision would give the later ones other numbers.
        return 30 <= first <= 37 < end

    trials = SimpleNamespace(shows=shows, link=lambda _schedule: None)
    smallest = smallest_schedule(trials, Schedule(time=1, seed=5, decides=(30, 2030)), 2500)
    assert smallest.decides == (37, 38)
