"""What is kept of the first call of the linker, with and without a driver."""

import pytest

from linkdet.cases.case import load_cases
from linkdet.cases.compile import compile_inputs
from linkdet.cases.first_links import link_case
from linkdet.cases.workspace import Workspace
from linkdet.linkers.environment import clean_environment
from linkdet.linkers.identify import identify
from linkdet.native.helpers import Helpers
from linkdet.report.model import CaseResult
from planting import scripted, small_case

SPECS = {
    "direct": 'link = "a.o -o out"',
    "driver": 'driver = "cc"\nlink = "-nostdlib a.o -o out"',
}


@pytest.mark.parametrize("way", SPECS)
def test_outputs_messages_and_failed_attempts(tmp_path, way):
    body = """if [ $call = 1 ]; then echo first >&2; kill -SEGV $$; fi
        echo said; echo warned >&2; link; (sleep 0.2; echo late > side) &"""
    linker = identify(str(scripted(tmp_path, body)))
    folder = small_case(tmp_path / "small", f'compile = "as a.s -o a.o"\n{SPECS[way]}')
    result, env = CaseResult(name="small", status="deterministic"), clean_environment()
    workspace = Workspace(
        load_cases(folder)[0][0],
        linker,
        result,
        scratch=tmp_path / "s",
        cache=tmp_path,
        env=env,
        helpers=Helpers(tmp_path),
    )
    compile_inputs(workspace)
    link_case(workspace)
    (link,) = workspace.links
    assert (link.status, link.stdout, link.stderr) == (0, b"said\n", b"warned\n")
    assert [(each.status, each.stderr) for each in link.failed_before] == [(-11, b"first\n")]
    assert (tmp_path / link.kept / "work/side").read_text() == "late\n"
    assert (tmp_path / link.kept / "work/out").read_bytes() == (workspace.cwd / "out").read_bytes()
    assert str(workspace.private) not in link.env.get("COMPILER_PATH", "")
