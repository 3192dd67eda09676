"""`linkdet publish` against the stand-in."""

import json
import re
from types import SimpleNamespace

import pytest

from linkdet import cli
from linkdet.github.publish import ANNOTATION_LIMIT
from linkdet.report.model import Location
from reports import case, finding, noisy_report, report, saved, shard
from support import read_report

from .samples import HEAD, MERGE, obeyed_commands, read_outputs
from .stand_in import API_PATH, FORK, REPOSITORY, TOKEN, Fault

WORKFLOW = ".github/workflows/ci.yml"
PULL_REQUEST = {"pull_request": {"head": {"sha": HEAD}}}


@pytest.fixture
def pauses(monkeypatch):
    """The waits between attempts, noted instead of taken."""
    noted = []
    monkeypatch.setattr("linkdet.github.publishing.retry.sleep", noted.append)
    return noted


@pytest.fixture
def publish(api, pauses, tmp_path, monkeypatch, capsys):
    def call(*reports, event=PULL_REQUEST, options=(), **variables):
        folders = [saved(tmp_path / "outs" / str(n), each) for n, each in enumerate(reports)]
        (tmp_path / "event.json").write_text(json.dumps(event))
        summary, outputs = tmp_path / "summary", tmp_path / "outputs"
        summary.touch()
        outputs.touch()
        env = {
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_API_URL": api.url + API_PATH,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SHA": MERGE,
            "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
            "GITHUB_WORKSPACE": "/runner/linker/linker",
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/{WORKFLOW}@refs/pull/1/merge",
            "GITHUB_STEP_SUMMARY": str(summary),
            "GITHUB_OUTPUT": str(outputs),
            **variables,
        }
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        status = cli.main(["publish", *map(str, [*options, *(folders or [tmp_path / "nowhere"])])])
        done = capsys.readouterr()
        assert TOKEN not in done.out + done.err + summary.read_text()
        return SimpleNamespace(
            status=status,
            stderr=done.err,
            commands=obeyed_commands(done.out),
            summary=summary.read_text(),
            outputs=read_outputs(outputs),
        )

    return call


def many(count):
    return report(*(case(f"case-{n:04}", finding(n)) for n in range(count)))


def offsets(texts):
    """Of a workflow command only the message counts, since its title repeats an offset."""
    messages = "\n".join(text.split("::", 2)[-1] for text in texts)
    return sorted(int(each, 16) for each in re.findall("differs at (0x[0-9a-f]+)", messages))


def annotated(run):
    return offsets(annotation["message"] for annotation in run["annotations"])


def test_a_divergence_fails_the_check_with_its_offset_and_sizes(api, publish):
    result = publish(report(case("relocations", finding())))
    (run,) = api.runs
    (annotation,) = run["annotations"]
    assert (result.status, run["name"], run["conclusion"]) == (1, "linkdet", "failure")
    assert "out.so differs at 0x2f4 (4,096 and 4,100 bytes)" in annotation["message"]
    assert "0x2f4" in result.summary
    assert result.commands == []
    assert result.outputs == {
        "verdict": "divergent",
        "cases": "1",
        "failed-cases": "0",
        "failures": "1",
        "warnings": "0",
        "notices": "0",
        "check-url": f"{api.url}/{REPOSITORY}/runs/1",
    }


@pytest.mark.parametrize(
    ("cases", "status", "conclusion", "levels"),
    [
        ([case()], 0, "success", []),
        ([case("old", finding(level="notice"))], 0, "success", ["notice"]),
        ([case(status="failed", reason="rejected")], 1, "failure", ["failure"]),
        ([case(status="error", reason="no compiler")], 2, "failure", ["failure"]),
        ([case(status="skipped", reason="no GPU")], 2, "failure", []),
        ([], 2, "failure", []),
    ],
)
def test_only_a_tested_and_clean_run_is_green(api, publish, cases, status, conclusion, levels):
    result = publish(report(*cases), options=["--check-name", "links"])
    (run,) = api.runs
    assert (result.status, run["name"], run["conclusion"]) == (status, "links", conclusion)
    assert [annotation["annotation_level"] for annotation in run["annotations"]] == levels


def test_a_missing_report_is_published_as_a_failure(api, publish):
    result = publish()
    assert (result.status, api.runs[0]["conclusion"]) == (2, "failure")
    assert "nowhere/report.json: No such file" in result.stderr


def test_shards_become_one_check_run(api, publish, tmp_path):
    shards = shard(2, 2, case("b", finding(2))), shard(1, 2, case("a", finding(1)))
    assert publish(*shards, options=["--out", tmp_path / "merged"]).status == 1
    assert [annotated(run) for run in api.runs] == [[1, 2]]
    assert [each["name"] for each in read_report(tmp_path / "merged")["cases"]] == ["a", "b"]


FAULTS = {
    "502 before the write": Fault(502),
    "502 after the write": Fault(502, lands="now"),
    "429": Fault(429, headers={"Retry-After": 1}),
    "403 rate limit": Fault(403, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1}),
    "timeout before the write": Fault(None),
    "timeout after the write": Fault(None, lands="now"),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_500_findings_arrive_once_through_a_fault(api, publish, fault):
    # The request that creates the run, and one that appends to it.
    api.faults = {1: fault, 6: fault}
    result = publish(many(500), options=["--timeout", 1])
    assert [annotated(run) for run in api.runs] == [list(range(500))]
    assert (result.status, result.commands) == (1, [])


def test_a_write_that_lands_after_its_retry_is_superseded(api, publish):
    api.faults = {3: Fault(504, lands="late")}
    result = publish(many(500))
    assert annotated(api.runs[-1]) == list(range(500))
    assert result.outputs["check-url"].endswith(f"/runs/{len(api.runs)}")


def test_an_earlier_run_of_the_same_name_is_not_taken_for_ours(api, publish):
    publish(report(case()))
    api.faults = {2: Fault(502)}
    publish(many(1))
    assert [run["conclusion"] for run in api.runs] == ["success", "failure"]


@pytest.mark.parametrize(
    ("fault", "variables", "why"),
    [
        (FORK, {}, "checks: write"),
        (Fault(503), {}, "503 trouble; gave up waiting"),
        (Fault(429, headers={"Retry-After": 3600}), {}, "429 trouble; gave up waiting"),
        (Fault(429), {}, "429 trouble; gave up waiting"),
        (Fault(200), {}, "not a check run"),
        (None, {"GITHUB_TOKEN": ""}, "GITHUB_TOKEN is not set"),
        (None, {"GITHUB_TOKEN": f"{TOKEN}\nx"}, "InvalidHeader"),
        (None, {"GITHUB_TOKEN": "expired"}, "401 Bad credentials"),
        (None, {"GITHUB_REPOSITORY": ""}, "OWNER/NAME"),
        (None, {"GITHUB_API_URL": "nonsense"}, "GITHUB_API_URL"),
    ],
)
def test_without_the_api_the_runner_shows_the_findings(api, publish, fault, variables, why):
    api.fault_on_every_write = fault
    result = publish(many(12), options=["--max-wait", 2], **variables)
    warning, *errors = result.commands
    assert why in warning and why in result.summary
    assert (len(errors), offsets(errors)) == (10, list(range(12)))
    assert "case-0011" in result.summary
    assert (result.status, result.outputs["check-url"], api.runs) == (1, "", [])


def test_a_fork_is_not_retried_and_stays_green_when_clean(api, publish):
    api.fault_on_every_write = FORK
    assert (publish(report(case())).status, api.writes) == (0, 1)


def test_retries_back_off_or_wait_as_told(api, publish, pauses):
    api.faults = {1: Fault(502), 2: Fault(502), 3: Fault(403, headers={"Retry-After": 30})}
    assert (publish(report(case())).commands, pauses) == ([], [1, 2, 30])


def test_an_outage_halfway_leaves_a_conclusion_and_repeats_nothing(api, publish):
    api.faults, api.fault_on_every_write = {1: None}, Fault(503)
    warning, *errors = publish(many(55), options=["--max-wait", 0]).commands
    (run,) = api.runs
    assert "incomplete" in warning and run["conclusion"] == "failure"
    assert annotated(run) + offsets(errors) == list(range(55))


@pytest.mark.parametrize(
    ("event", "commit", "workflow"),
    [
        (PULL_REQUEST, HEAD, WORKFLOW),
        ({"workflow_run": {"head_sha": HEAD, "path": "first.yml"}}, HEAD, "first.yml"),
        ({"merge_group": {"head_sha": MERGE}}, MERGE, WORKFLOW),
        ({"after": MERGE}, MERGE, WORKFLOW),
    ],
)
def test_each_event_has_its_commit(api, publish, event, commit, workflow):
    publish(many(1), event=event)
    assert (api.runs[0]["head_sha"], api.runs[0]["annotations"][0]["path"]) == (commit, workflow)


def test_a_broken_event_file_is_a_clear_error(publish):
    result = publish(many(1), GITHUB_EVENT_PATH=__file__)
    assert result.status == 2 and "GITHUB_EVENT_PATH" in result.stderr


def test_annotations_sit_on_files_of_the_repository(api, publish):
    def at(path, line=7):
        return Location(path=path, line=line)

    toml = at("/runner/linker/linker/t/test.toml")
    publish(
        report(
            case("1", finding(), location=toml),
            case("2", finding(location=at("/runner/linker/linker/t/k.cu", 9)), location=toml),
            case("3", finding(location=at("/usr/include/k.h")), location=toml),
            case("4", finding(), location=at("/elsewhere/linker/linker/u/test.toml", -1)),
            case("5", finding(), location=at("/runner/linker/linker/../x")),
        )
    )
    assert [(each["path"], each["start_line"]) for each in api.runs[0]["annotations"]] == [
        ("t/test.toml", 7),
        ("t/k.cu", 9),
        ("t/test.toml", 7),
        ("u/test.toml", 1),
        (WORKFLOW, 1),
    ]


def test_limits_are_counted_in_bytes(api, publish):
    wide = "𝔁" * 30_000
    cases = [case(f"{n}{wide}", finding(output=wide, notes=[wide] * 3)) for n in range(40)]
    result = publish(report(*cases))
    assert (len(api.runs[0]["annotations"]), result.commands) == (40, [])
    assert "does not fit" in api.runs[0]["output"]["summary"]
    assert len(result.summary.encode()) <= 1 << 20


def test_an_absurd_number_of_faults_is_listed_and_says_so(api, publish):
    publish(many(ANNOTATION_LIMIT + 1))
    assert len(api.runs[0]["annotations"]) == ANNOTATION_LIMIT
    assert annotated(api.runs[0]) == list(range(ANNOTATION_LIMIT + 1))
    assert "Only the first" in api.runs[0]["output"]["summary"]


def thousand(shape):
    def found(n, key="elf:.data:content", **fields):
        return finding(n, output=f"out-{n}.so", key=key, notes=["why " * 200] * 2, **fields)

    if shape == "outputs of one case":
        return report(case("all", *map(found, range(999)), found(999, bundle="findings/all-1")))
    keys = (f"elf:.data{n * (shape == 'faults')}:content" for n in range(1000))
    return report(*(case(f"case-{n}", found(n, key)) for n, key in enumerate(keys)))


def named(text):
    found = re.findall(r"out-(\d+)\.so differs at (0x[0-9a-f]+)", text)
    return {int(number) for number, offset in found if int(number) == int(offset, 16)}


@pytest.mark.parametrize("shape", ["cases with one fault", "outputs of one case", "faults"])
def test_each_of_1000_outputs_is_named_with_its_offset(api, publish, shape):
    summary = publish(thousand(shape)).summary
    (run,) = api.runs
    assert annotated(run) == list(range(1000))
    messages = "\n".join(each["message"] for each in run["annotations"])
    assert named(messages) == named(summary) == set(range(1000))
    assert len(named(run["output"]["summary"])) > 600

    _, *errors = publish(thousand(shape), GITHUB_TOKEN="").commands
    shown = len(offsets(errors))
    assert len(errors) == 10 and shown > 350
    assert errors[-1].endswith(f"%0A{1000 - shown} more: see the job summary and report.json")


def test_a_widespread_fault_does_not_hide_a_rare_one(publish):
    cases = [*thousand("cases with one fault").cases, case("rare", finding(5000))]
    assert 5000 in offsets(publish(report(*cases), GITHUB_TOKEN="").commands)


def test_a_long_name_leaves_room_for_the_offset(api, publish):
    cases = (case(str(n), finding(n, output="x" * 5000, key="k")) for n in range(9))
    publish(report(*cases))
    assert annotated(api.runs[0]) == list(range(9))


def test_foreign_text_cannot_become_a_workflow_command(publish):
    commands = publish(noisy_report(), GITHUB_TOKEN="").commands
    assert [command.split()[0] for command in commands] == ["::warning", "::error", "::error"]
    for command in commands[1:]:
        properties = re.fullmatch("::error ([^:]*)::.*", command)[1]
        assert [each.split("=")[0] for each in properties.split(",")] == ["file", "line", "title"]
        assert "##[" not in command and "100%25" in command
