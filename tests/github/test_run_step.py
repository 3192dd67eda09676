"""The Action's run step, where it needs no container."""

import hashlib
import json
import os
import re
import subprocess

import pytest

from linkdet.github import action, names, out_folder
from linkdet.github.sandbox.container import sandbox_settings
from linkdet.github.sandbox.engine import engine_settings
from linkdet.system.errors import LinkdetError
from linkdet.system.owned import lending
from reports import case, report, saved
from support import linkdet, write_files

from .job import SECRET, Job, inputs_with


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path, container="false", mode="run", linker="ld")


def test_a_healthy_linker_passes_on_the_runner_and_gets_no_token(job):
    result = job.run(linker=job.linker(f"env > '{job.temp}/seen'"), env="LD_LIBRARY_PATH=/a=b")
    assert (result.status, result.outputs["verdict"]) == (0, "deterministic"), result.log
    assert "Deterministic" in result.summary and (job.out / "junit.xml").exists()
    seen = (job.temp / "seen").read_text()
    assert "LD_LIBRARY_PATH=/a=b" in seen and SECRET not in seen and "GITHUB_OUTPUT" not in seen


@pytest.mark.parametrize(("mode", "status"), [("run", 1), ("all", 0)])
def test_a_failure_fails_this_step_only_if_none_publishes_after_it(job, mode, status):
    noisy = job.linker("printf '\\n::error::planted\\n ##[error]planted' >&2; exit 1")
    result = job.run(linker=noisy, mode=mode)
    assert (result.status, result.outputs["verdict"]) == (status, "failed")
    assert "planted" in result.log and result.commands == []


def test_a_shard_with_no_cases_leaves_the_verdict_to_the_merge(job):
    results = [job.run(shard=f"{index}/2", out="") for index in (1, 2)]
    assert sorted(result.outputs["cases"] for result in results) == ["0", "1"]
    assert [result.status for result in results] == [0, 0]
    assert results[1].outputs["artifact"] == "linkdet-2-of-2"


@pytest.mark.parametrize(
    ("inputs", "error"),
    [
        ({"linker": ""}, "`linker` is required"),
        ({"linker": "build/absent"}, "build/absent"),
        ({"seed": "seven"}, "--seed"),
        ({"mode": "both"}, "`mode` must be"),
        ({"mode": "hunt"}, "needs the input `budget`"),
        ({"container": "maybe"}, "`container` must be true or false"),
        ({"shard": "1/2", "mode": "all"}, "needs `mode: run`"),
        ({"env": "A=1\nB"}, "line 2 must be NAME=value"),
        ({"out": "tiny"}, "new or empty folder"),
        ({"container": "true", "gpus": "some"}, "`gpus` must be"),
        ({"container": "true", "memory": "8"}, "`memory` must be"),
        ({"container": "true", "mounts": "/no/such"}, "/no/such does not exist"),
        ({"container": "true", "mounts": "../temp"}, "the runner's tokens"),
        ({"container": "true", "mounts": "../engine"}, "the Docker socket"),
        ({"container": "true", "mounts": "/usr/lib"}, "/usr/lib would cover files of the image"),
        ({"container": "true", "mounts": "/usr"}, "/usr would cover files of the image"),
        ({"container": "true"}, "set `container: false`"),
    ],
)
def test_bad_input_leaves_a_report_that_says_why(job, tmp_path, inputs, error):
    (tmp_path / "engine").mkdir()
    job.environment["DOCKER_HOST"] = f"unix://{tmp_path}/engine/absent.sock"
    result = job.run(**inputs)
    assert result.outputs["verdict"] == "error" and error in result.report["error"]
    assert (job.workspace / "tiny" / "test.toml").exists()


def test_the_socket_of_the_docker_clis_context_is_not_shown_either(job, tmp_path):
    (tmp_path / "engine").mkdir()
    endpoint = {"Host": f"unix://{tmp_path}/engine/absent.sock", "SkipTLSVerify": False}
    about = {"Name": "own", "Metadata": {}, "Endpoints": {"docker": endpoint}}
    meta = f"contexts/meta/{hashlib.sha256(b'own').hexdigest()}/meta.json"
    files = {"config.json": '{"currentContext": "own"}', meta: json.dumps(about)}
    job.environment["DOCKER_CONFIG"] = str(write_files(tmp_path / "cli", files))
    job.environment.pop("DOCKER_HOST", None)
    assert "the Docker socket" in job.run(container="true", mounts="../engine").report["error"]


def test_a_hunt_reports_like_a_run_under_a_name_of_its_own(job):
    result = job.run(mode="hunt", budget="1s", baseline="ld", seed="3", jobs="1", fixtures="")
    assert (result.status, result.outputs["verdict"]) == (0, "deterministic"), result.log
    assert result.report["cases"][0]["name"] == "hunt-3-1" and result.report["baseline"]
    assert result.commands == ["::notice title=linkdet::`mode: hunt` ignores relinks"]
    assert names.check_name(inputs_with(mode="hunt")) == "linkdet (hunt)"


def test_an_odd_file_name_neither_loses_the_artifact_nor_breaks_its_bundle(job):
    spec = (
        """compile = "mkdir t::b; as a.s -o 't::b/a?.o'"\nlink = "-shared t::b/a?.o -o out.so"\n"""
    )
    write_files(job.workspace, {"tiny/test.toml": spec})
    stamp = 'ld "$@" && echo $RANDOM$RANDOM >> out.so; exit'
    result = job.run(linker=(linker := job.linker(f"mkdir -p {job.out}/origin.json; {stamp}")))
    paths = [str(path.relative_to(job.out)) for path in job.out.rglob("*")]
    assert result.status == 1 and not re.search(r'[":<>|*?]', "".join(paths)), result.log
    assert (job.out / "origin.json").is_file()

    linker, bundle = job.linker(stamp), job.out / result.report["cases"][0]["findings"][0]["bundle"]
    assert linkdet("replay", bundle, "--linker", linker).returncode == 1
    assert subprocess.run(["sh", bundle / "repro.sh", linker]).returncode == 1


def test_inputs_become_options_whatever_they_hold(monkeypatch):
    monkeypatch.setenv("HOME", "/home/r")
    inputs = inputs_with(linker="~/bin/l d", only="a*\r\n\r\n $(b) \r\n", vary="-clock")
    assert inputs.run_arguments("o") == [
        *("run", "--linker=/home/r/bin/l d", "--vary=-clock"),
        *("--out=o", "--only=a*", "--only=$(b)"),
    ]


@pytest.mark.parametrize(
    ("gpus", "requested"),
    [("", []), ("all", [(-1, [])]), ("2", [(2, [])]), ("device=0,GPU-a", [(0, ["0", "GPU-a"])])],
)
def test_gpus_are_requested_and_then_required(tmp_path, gpus, requested):
    inputs = inputs_with(linker="ld", gpus=gpus)
    requests = sandbox_settings(inputs, tmp_path, tmp_path / "out")["device_requests"]
    assert [(each.count, each.device_ids) for each in requests] == requested
    assert ("--gpu=require" in inputs.run_arguments("o")) == bool(gpus)


@pytest.mark.parametrize(("options", "user"), [(None, "1001:121"), (["name=rootless"], "0:0")])
def test_the_container_runs_as_the_caller(monkeypatch, options, user):
    monkeypatch.setattr(os, "getuid", lambda: 1001)
    monkeypatch.setattr(os, "getgid", lambda: 121)
    settings = engine_settings(inputs_with(), {"MemTotal": 400, "SecurityOptions": options})
    assert (settings["user"], settings["mem_limit"]) == (user, 300)


def test_a_symlink_in_the_workspace_leads_no_mount_or_report_outside(tmp_path, monkeypatch):
    workspace = write_files(tmp_path / "work", {"kept": ""})
    (tmp_path / "elsewhere").mkdir()
    (workspace / "link").symlink_to(tmp_path / "elsewhere")
    inputs = inputs_with(fixtures="link", mounts="link")
    mounts = sandbox_settings(inputs, workspace, tmp_path / "out")["mounts"]
    bound = [mount["Source"] for mount in mounts if mount["Type"] == "bind"]
    assert bound == [str(workspace), str(tmp_path / "out")]
    monkeypatch.chdir(workspace)
    with pytest.raises(LinkdetError, match="no symlink"):
        out_folder.prepare("link/out")


def test_only_plain_files_of_the_run_reach_the_artifact(tmp_path):
    with lending(out := tmp_path / "out"):
        write_files(tmp_path, {"private": "", "out/deep/kept": ""})
        (out / "deep" / "kept").chmod(0o4700)
        (out / "deep" / "outside").symlink_to(tmp_path / "private")
        (out / "inside").symlink_to("deep/kept")
        (out / "folder").symlink_to("deep")
        (out / "above").symlink_to("..")
        os.mkfifo(out / "pipe")
    assert sorted(path.name for path in out.rglob("*")) == ["deep", "folder", "inside", "kept"]
    assert (out / "inside").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize(("status", "error"), [(1, "its report says"), (137, "raise `memory`")])
def test_a_green_report_needs_a_green_exit_status(tmp_path, monkeypatch, status, error):
    def launch(_inputs, out, _log):
        saved(out, report(case()))
        return status

    monkeypatch.setattr(action, "run_on_host", launch)
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    assert action.run_step(inputs_with(container="false", mode="run")) == 2
    assert error in (tmp_path / "summary").read_text()


def test_the_linkers_own_tests_get_no_token_and_a_failure_is_on_its_tests_file(job):
    linker = job.linker("ld $@ && echo $RANDOM$RANDOM >> out.so; exit")
    test = f"env > seen; as tiny/a.s -o a.o; '{linker}' -shared a.o -o out.so\n"
    write_files(job.workspace, {"test/shared.sh": test})
    job.environment["GITHUB_WORKSPACE"] = str(job.workspace)
    result = job.run(linker=linker, fixtures="", tests="echo ::error::planted\r\nsh test/shared.sh")
    assert (result.status, result.commands) == (1, []), result.log
    (only,) = result.report["cases"]
    assert only["location"]["path"] == str(job.workspace / "test/shared.sh")
    seen = (job.workspace / "seen").read_text()
    assert "GITHUB_WORKSPACE" in seen and SECRET not in seen and "GITHUB_OUTPUT" not in seen


@pytest.mark.parametrize(
    ("tests", "error"),
    [("true", "and no link"), ("as tiny/a.s; ld -r a.out -o b.o; false; true", "status 1")],
)
def test_tests_that_fail_or_link_nothing_are_not_green(job, tests, error):
    result = job.run(fixtures="", tests=tests)
    assert result.status == 2 and error in result.summary, result.log


def test_a_recording_that_broke_off_is_not_taken_for_all_the_links(tmp_path, monkeypatch):
    def killed(_inputs, folder, _log):
        write_files(folder, {"first/test.toml": ""})
        return -9

    monkeypatch.setattr(action, "capture_tests", killed)
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    inputs = inputs_with(container="false", mode="run", linker="ld.bfd", tests="true")
    assert action.run_step(inputs) == 2
    assert "broke off" in (tmp_path / "summary").read_text()
