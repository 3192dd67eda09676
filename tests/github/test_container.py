"""The image, and the container that the Action makes of it, on a real Docker engine."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from support import KNOWN_BUGS, read_report, write_files

from .job import SECRET, Job

pytestmark = [pytest.mark.docker, pytest.mark.slow]


@pytest.fixture
def job(image, tmp_path):
    return Job(tmp_path, image=image, mode="run")


def docker(*arguments):
    return subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True)


def containers_of(job):
    return docker("ps", "--all", "--quiet", f"--filter=label=linkdet.out={job.out}").stdout.split()


def run_as_stranger(image, folder, *options):
    """`docker run` as a user whom the image does not know, with no network or capabilities."""
    folder.chmod(0o777)
    # The stranger's files must be removable by whoever runs the tests.
    script = 'linkdet run "$@"; status=$?; chmod -R a+rwX linkdet-out; exit $status'
    return docker(
        *("run", "--rm", "--user=4321:4321", "--network=none", "--cap-drop=ALL"),
        *(f"--volume={folder}:/work", "--entrypoint=sh", image, "-c", script, "sh", *options),
    )


def test_the_image_finds_the_lld_19_bug(image, tmp_path):
    shutil.copytree(KNOWN_BUGS / "lld-nocombreloc-order", tmp_path / "case")
    done = run_as_stranger(image, tmp_path, "--linker=ld.lld", "--fixtures=case")
    assert done.returncode == 1, done.stdout + done.stderr
    report = read_report(tmp_path / "linkdet-out")
    assert "LLD 19." in report["linker"]["version"]
    assert report["cases"][0]["findings"][0]["cause"]["section"] == ".rela.dyn"


def test_the_image_has_the_tools_of_the_bundled_cases(image, tmp_path):
    names = ["aarch64-shared", "c-static", "cxx-program", "lto-full"]
    only = [f"--only={name}" for name in names]
    done = run_as_stranger(image, tmp_path, "--linker=ld.lld", "--relinks=2", *only)
    assert done.returncode == 0, done.stdout + done.stderr
    cases = read_report(tmp_path / "linkdet-out")["cases"]
    assert {c["name"]: c["status"] for c in cases} == dict.fromkeys(names, "deterministic")


def test_a_linker_in_the_container_has_nothing_to_take_or_to_break(job):
    write_files(job.workspace, {".git/config": SECRET, "sub/.git/config": SECRET})
    looks = {
        "environments": "cat /proc/[0-9]*/environ",
        "workspace": f"grep -r . '{job.workspace}'",
        "sockets": "find / -type s -not -path '/proc/*' -not -path '/sys/*' 2> /dev/null",
        "interfaces": "sed -n 's/:.*//p' /proc/net/dev",
        "write": f"touch '{job.workspace}/new'",
        "status": "cat /proc/self/status",
        "limits": "cd /sys/fs/cgroup; cat pids.max memory.max */pids.max */memory.limit_in_bytes",
    }
    script = "\n".join(f"({line}) > '{job.out}/{name}' 2>&1" for name, line in looks.items())
    linker = job.linker(f"[ -e '{job.out}/limits' ] || {{ {script}; }}")
    result = job.run(linker=linker, memory="1g", max_processes="999", env="GIVEN=1")
    assert (result.status, result.commands) == (0, []), result.log

    seen = {name: (job.out / name).read_text() for name in looks}
    assert "GIVEN=1" in seen["environments"] and "a.o" in seen["workspace"]
    assert SECRET not in seen["environments"] + seen["workspace"]
    assert (seen["sockets"], seen["interfaces"].split()) == ("", ["lo"])
    assert "Read-only file system" in seen["write"] and not (job.workspace / "new").exists()
    for line in (f"CapBnd:\t{0:016}", "NoNewPrivs:\t1", f"Uid:\t{os.getuid()}\t"):
        assert line in seen["status"]
    assert {"999", str(1 << 30)} <= set(seen["limits"].splitlines())
    assert containers_of(job) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_cancelled_run_leaves_no_container(job, number):
    step = job.start(linker=job.linker(f"touch '{job.out}/linking'; sleep 600"))
    while not (job.out / "linking").exists():
        assert step.poll() is None, step.stdout.read()
        time.sleep(0.1)
    assert len(containers_of(job)) == 1
    step.send_signal(number)
    log, _ = step.communicate(timeout=120)
    assert (step.returncode, containers_of(job)) == (2, []) and "cancelled" in log
    assert {path.lstat().st_uid for path in job.out.rglob("*")} == {os.getuid()}


def test_a_command_is_the_runners_own_and_not_the_images(job, tmp_path):
    os.rename(job.linker("exit 1", tmp_path / "bin"), tmp_path / "bin" / "mold")
    job.environment["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    result = job.run(linker="mold")
    assert (result.status, result.outputs["verdict"]) == (1, "failed"), result.log


def test_testing_the_images_linker_is_pointed_out(job):
    result = job.run(linker="/usr/bin/ld.gold")
    (notice,) = result.commands
    assert result.status == 0 and "the image's own linker" in notice


def test_gpus_on_an_engine_without_any_is_an_error(job):
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine has a GPU")
    result = job.run(linker="ld", gpus="all")
    assert result.status == 2 and "GPU" in result.report["error"]
    assert containers_of(job) == []
