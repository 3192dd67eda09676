"""From the run step to the check run: matrices, re-runs, checkouts and links.

The steps are the Action's own. Only linkdet's run is replaced, by a report that the test writes.
"""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from linkdet.github import action
from linkdet.report.model import (
    EXIT_STATUS,
    ChangedFunction,
    Frame,
    Location,
    Reach,
    Source,
)
from reports import case, finding, report, saved, shard

from .job import inputs_with
from .repository import Server, pull_request
from .samples import HEAD, read_outputs
from .stand_in import API_PATH, REPOSITORY, TOKEN


class Run:
    """One run of a workflow, with the artifacts that its jobs leave."""

    def __init__(self, api, folder, monkeypatch):
        self.api, self.folder, self.patch = api, folder, monkeypatch
        self.workspace, self.artifacts = folder / "work", folder / "artifacts"
        self.workspace.mkdir()
        monkeypatch.chdir(self.workspace)
        self.set(TOKEN=TOKEN, API_URL=api.url + API_PATH, SERVER_URL=api.url, RUN_ID=77, SHA=HEAD)
        self.set(REPOSITORY=REPOSITORY, WORKSPACE=self.workspace, WORKFLOW_REF="ci.yml@main")
        self.set(OUTPUT=folder / "outputs", STEP_SUMMARY=folder / "summary", RUN_ATTEMPT=1)
        monkeypatch.setenv("RUNNER_TEMP", str(folder))
        self.on("workflow_dispatch", {})

    def set(self, **variables):
        for name, value in variables.items():
            self.patch.setenv(f"GITHUB_{name}", str(value))

    def on(self, name, event):
        (self.folder / "event.json").write_text(json.dumps(event))
        self.set(EVENT_NAME=name, EVENT_PATH=self.folder / "event.json")

    def inputs(self, matrix, **given):
        usual = {"container": "false", "linker": "ld", "mode": "run"}
        return inputs_with(**usual | given, matrix=json.dumps(matrix, indent=2))

    def test(self, result, matrix=None, step=action.run_step, **given):
        def launch(_inputs, out, _log):
            saved(out, result)
            return EXIT_STATUS[result.verdict]

        self.patch.setattr(action, "run_on_host", launch)
        status = step(self.inputs(matrix, **given))
        outputs = read_outputs(self.folder / "outputs")
        shutil.copytree(outputs["out"], self.artifacts / outputs["artifact"], dirs_exist_ok=True)
        return SimpleNamespace(status=status, artifact=outputs["artifact"])

    def publish(self, matrix=None, reports="", **given):
        """In another job, which has no checkout."""
        self.set(WORKSPACE=self.folder / "elsewhere")
        folder = str(self.artifacts / reports)
        action.publish_step(self.inputs(matrix, mode="publish", reports=folder, **given))
        return self.api.runs[-1]


@pytest.fixture
def run(api, tmp_path, monkeypatch):
    return Run(api, tmp_path, monkeypatch)


def anchors(check):
    return [(x["annotation_level"], x["path"], x["start_line"]) for x in check["annotations"]]


def test_legs_of_a_matrix_have_their_own_artifact_and_check_run(run):
    legs = [
        {"ld": "lld", "os": {"name": "u-24.04"}},
        {"ld": "a/b"},
        {"ld": "a:b"},
        {"n": "x" * 999},
    ]
    artifacts = [run.test(report(case()), leg).artifact for leg in legs]
    checks = [run.publish(leg, name)["name"] for leg, name in zip(legs, artifacts, strict=True)]
    assert (artifacts[0], checks[0]) == ("linkdet-lld-u-24.04", "linkdet (lld, u-24.04)")
    for names in (artifacts, checks):
        assert len(set(names)) == len(legs) and max(map(len, names)) < 100
    assert not {"/", ":"} & set("".join(artifacts))
    assert run.publish(legs[0], artifacts[0], **{"check-name": "ours"})["name"] == "ours"


@pytest.mark.parametrize(
    ("matrix", "name"),
    [
        ({"part": 2}, "linkdet-2-of-3"),
        ({"threads": 2, "ld": "mold", "shard": 2}, "linkdet-2-mold-2-of-3"),
    ],
)
def test_shards_of_one_leg_share_their_name(run, matrix, name):
    assert run.test(shard(2, 3, case()), matrix, shard="2/3").artifact == name


def test_after_a_re_run_only_each_shards_last_attempt_counts(run):
    run.test(shard(1, 2, case("a")), shard="1/2")
    run.test(shard(2, 2, case("b", finding())), shard="2/2")
    assert run.publish()["conclusion"] == "failure"
    run.set(RUN_ATTEMPT=2)
    assert run.test(shard(2, 2, case("b")), shard="2/2").artifact == "linkdet-2-of-2-attempt-2"
    assert run.publish()["output"]["title"] == "Deterministic: 2 cases"

    # The third attempt dies after its first step.
    run.set(RUN_ATTEMPT=3)
    run.test(None, step=action.retry_step, shard="2/2")
    check = run.publish()
    assert check["conclusion"] == "failure"
    assert "attempt 3 at shard 2/2 did not finish" in check["output"]["summary"]


@pytest.mark.parametrize(
    ("checkouts", "green"),
    [
        ({}, False),
        ({".": "base"}, False),
        ({".": "base", "other": "head"}, False),
        ({".": "head"}, True),
        ({".": "merge"}, True),
        ({".": "base", "build": "head"}, True),
    ],
)
def test_pull_request_target_vouches_only_for_the_code_it_tested(run, tmp_path, checkouts, green):
    server = Server(tmp_path)
    commits = {"base": server.commit({"a": "1"}), "head": server.commit({"a": "2"})}
    commits["merge"] = server.merge(commits["base"], commits["head"])
    for folder, name in checkouts.items():
        server.check_out(commits[name], run.workspace / folder)
    run.on("pull_request_target", pull_request(commits["base"], commits["head"]))
    assert run.test(report(case()), linker="build/ld").status == (0 if green else 2)
    check = run.publish()
    assert (check["head_sha"], check["conclusion"] == "success") == (commits["head"], green)
    assert ("Use `on: pull_request`" in check["output"]["summary"]) != green

    # Nor does `linkdet publish` vouch for a report of unknown origin.
    (run.artifacts / "linkdet" / "origin.json").unlink()
    assert run.publish()["conclusion"] == "failure"


def test_annotations_are_on_the_heads_lines_whatever_the_checkouts_path(run, tmp_path):
    server, lines = Server(tmp_path), [f"line {number}\n" for number in range(1, 61)]
    start = server.commit({"src/icf.cc": "".join(lines), "src/pool.cc": "", "test/a.sh": ""})
    base = server.commit({"src/icf.cc": "".join(["new on main\n"] * 5 + lines)})
    head = server.commit({"src/icf.cc": "".join(lines).replace("line 40", "racy")}, on=start)
    folder = server.check_out(server.merge(base, head), run.workspace / "head")
    server.check_out(base, run.workspace / "base")
    run.on("pull_request", pull_request(base, head))

    def raced(key, *places):
        frames = [Frame(function="f", file=str(file), line=line) for file, line in places]
        return finding(key=key, source=Source(raced=frames))

    def led(key, lead, **stack):
        changed = [Frame(function="g", file="src/icf.cc", line=45)]
        return finding(key=key, source=Source(changed=changed, lead=lead, **stack))

    pool = [Frame(function="f", file="src/pool.cc", line=1)]
    test, icf = Location(path=str(folder / "test/a.sh")), folder / "src/icf.cc"
    foreign = (Path("/usr/include/tbb/src/icf.cc"), 3)
    cases = [
        case("1", raced("a", foreign, (folder / "src/pool.cc", 9), (icf, 45)), location=test),
        case("2", raced("b", ("src/icf.cc", 15), ("src/pool.cc", 9)), location=test),
        case("3", raced("c", foreign), location=test),
        case("4", finding(key="d"), location=Location(path=str(run.workspace / "beside/x"))),
    ]
    cases += [case("5", led("e", "ran", wrote=pool)), case("6", led("f", "construct", raced=pool))]
    cases += [case("7", led("g", "ran", raced=pool))]
    changed = [ChangedFunction(file="src/icf.cc", line=46, function="g", reached=False)]
    changed.append(replace(changed[0], function="h", reached=True, unreached_lines=[48, 49]))
    run.test(report(*cases, reach=Reach(changed=changed)), linker="head/build/ld")
    check = run.publish()
    assert sorted(anchors(check)) == [
        ("failure", "ci.yml", 1),
        ("failure", "src/icf.cc", 10),
        *[("failure", "src/icf.cc", 40)] * 3,
        ("failure", "src/pool.cc", 1),
        ("failure", "test/a.sh", 1),
        ("notice", "src/icf.cc", 41),
        ("notice", "src/icf.cc", 43),
    ]
    assert check["annotations"][-1]["end_line"] == 44
    assert all("out.so differs at 0x2f4" in each["message"] for each in check["annotations"][:4])


def test_a_forged_origin_stays_text_and_in_the_repository(run):
    run.test(report(case("a", finding(bundle="x\n```\n[a](b)"), location=Location(path="/t"))))
    forged = {
        "run_id": "1)[a](b",
        "artifact": "\n```",
        "places": {"/t:1": {"path": "../t", "line": 1}},
    }
    (run.artifacts / "linkdet" / "origin.json").write_text(json.dumps(forged))
    check = run.publish()
    links = check["output"]["summary"].partition("Linker ")[0]
    assert "[a](b" not in links and links.count("```") == 2
    assert anchors(check) == [("failure", "ci.yml", 1)]


def test_the_check_run_leads_to_the_run_the_artifact_and_a_replay(run, api, monkeypatch):
    run.test(report(case("a", finding(bundle="findings/a-1"))))
    # As under `workflow_run`, another run publishes.
    run.set(RUN_ID=78)
    summary = run.publish()["output"]["summary"]
    address = f"{api.url}/{REPOSITORY}/actions/runs/77"
    assert f"[Workflow run]({address})" in summary and f"({address}#artifacts)" in summary
    assert (
        f"gh run download 77 --repo {REPOSITORY} --name linkdet --dir linkdet-out\n"
        "linkdet replay linkdet-out/findings/a-1 --linker YOUR_LINKER"
    ) in summary
    monkeypatch.setenv("LINKDET_ARTIFACT_URL", f"{address}/artifacts/5")
    assert f"({address}/artifacts/5)" in run.publish()["output"]["summary"]


def test_a_fault_that_many_cases_show_is_annotated_once(run):
    run.test(report(*(case(name, finding(key="elf:.dynsym:reordered")) for name in "abc")))
    assert len(run.publish()["annotations"]) == 1
