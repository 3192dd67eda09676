"""How many of a link's decisions a seed makes."""

import pytest

from linkdet.cases.discover import discover
from linkdet.conditions.schedule import EXPLORED, TEAM
from linkdet.native.schedules import ALL_DECISIONS, SUPPORTED
from linkdet.races.explore import TO_BLAME, TO_DETECT
from linkdet.races.history import RealHistory
from linkdet.relink.relinker import Relinker
from linkdet.relink.stage import Stage
from linkdet.report.model import CaseResult
from linkdet.run.linking import Linking
from linkdet.run.session import Options, open_session
from linkdet.verdict.log import CaseLog
from planting import small_case
from support import need

pytestmark = pytest.mark.skipif(not SUPPORTED, reason="the scheduler needs x86-64")


@pytest.mark.parametrize(("kinds", "first_end"), [(TO_DETECT, 2000), (TO_BLAME, ALL_DECISIONS)])
def test_only_the_first_seed_of_a_search_stops_early(tmp_path, kinds, first_end):
    case = discover([small_case(tmp_path / "small")], [])[0][0]
    with open_session(Options(linker=need("ld.lld"))) as session:
        linking = Linking(session, case, CaseLog(name=""), tmp_path / "scratch")
        workspace = linking.link(CaseResult(name="", status="deterministic"))
        stage = Stage(workspace.stage, workspace.recorder.pristine, workspace.links[0], {})
        relinker = Relinker(session, session.linker, stage, tmp_path / "relinks", 60)
        history = RealHistory(relinker)
        history.start()
        explorer = history.explorer
        explorer.kinds = kinds
        links = [explorer.relink({**TEAM, "schedule": EXPLORED}) for _ in range(2 * len(kinds))]
    first, *later = (seen.schedule.decides for seen in links if seen.schedule.seed)
    assert (first, set(later)) == ((0, first_end), {(0, ALL_DECISIONS)})
