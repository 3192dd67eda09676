"""The image, and the container that the Action makes of it, on a real Docker engine."""

import os
import shutil
import signal
import time
from contextlib import closing

import pytest

from linkdet.github.sandbox.container import sandbox_settings
from linkdet.github.sandbox.engine import connect, run_container
from linkdet.github.sandbox.needs import system_libraries
from support import KNOWN_BUGS, linkdet, need, read_report, write_files

from .job import SECRET, docker, inputs_with

pytestmark = [pytest.mark.docker, pytest.mark.slow]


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


def test_a_race_under_clang_replays_on_the_host_after_a_trip_through_zip(job, tmp_path):
    case = shutil.copytree(KNOWN_BUGS / "lld-nocombreloc-order", job.workspace / "race")
    spec = (case / "test.toml").read_text().replace("-z nocombreloc", "-Wl,-z,nocombreloc")
    (case / "test.toml").write_text(f'driver = "clang"\n{spec}')
    result = job.run(linker="/usr/bin/ld.lld", fixtures="race", relinks="")
    (notice,) = result.commands
    assert result.status == 1 and "the image's own linker" in notice, result.log
    assert "LLD 19." in result.report["linker"]["version"]
    finding = result.report["cases"][0]["findings"][0]
    assert finding["cause"]["section"] == ".rela.dyn"
    # The scheduler needs ptrace, and gets no privilege for it.
    assert finding["exact"]

    # Like an artifact, this keeps neither links nor run bits.
    shutil.unpack_archive(
        shutil.make_archive(tmp_path / "a", "zip", job.out), tmp_path / "unzipped"
    )
    shutil.rmtree(job.out)
    bundle = tmp_path / "unzipped" / finding["bundle"]
    assert any(bundle.rglob("crti.o"))
    for linker, status in (("ld.lld-19", 1), ("ld.lld-22", 0)):
        done = linkdet("replay", bundle, "--linker", need(linker))
        assert done.returncode == status, done.stdout + done.stderr


def test_the_image_has_the_tools_of_the_bundled_cases(image, tmp_path):
    names = ["aarch64-shared", "c-static", "cxx-program", "lto-full", "opencl-math"]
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
        "cover": f"ls -A '{job.workspace}/.git'; grep /.git /proc/self/mountinfo",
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
    # Podman would fill a tmpfs with a copy of what it covers.
    assert ["/empty " in line for line in seen["cover"].splitlines()] == [True, True]
    assert (seen["sockets"], seen["interfaces"].split()) == ("", ["lo"])
    assert "Read-only file system" in seen["write"] and not (job.workspace / "new").exists()
    for line in (f"CapBnd:\t{0:016}", "NoNewPrivs:\t1", f"Uid:\t{os.getuid()}\t"):
        assert line in seen["status"]
    assert {"999", str(1 << 30)} <= set(seen["limits"].splitlines())
    assert containers_of(job) == []


def test_the_loader_survives_the_ldconfig_of_nvidias_hooks(image, tmp_path):
    # The hooks run as root, before the entry point and while the image can still be written to.
    settings = sandbox_settings(inputs_with(), tmp_path, tmp_path.parent)
    settings |= {"read_only": False, "entrypoint": "sh"}
    script = 'name=$(find /usr/lib* -lname /opt/ld/ld.so) && ldconfig "${name%/*}" && ls -L "$name"'
    with closing(connect()) as client:
        assert run_container(client, image, ["-c", script], settings, print) == 0


def test_a_cancelled_run_leaves_no_container(job):
    step = job.start(linker=job.linker(f"touch '{job.out}/linking'; sleep 600"))
    while not (job.out / "linking").exists():
        assert step.poll() is None, step.stdout.read()
        time.sleep(0.1)
    assert len(containers_of(job)) == 1
    step.send_signal(signal.SIGINT)
    log, _ = step.communicate(timeout=120)
    assert (step.returncode, containers_of(job)) == (2, []) and "cancelled" in log
    assert {path.lstat().st_uid for path in job.out.rglob("*")} == {os.getuid()}


def test_a_command_is_the_runners_own_and_not_the_images(job, tmp_path):
    os.rename(job.linker("exit 1", tmp_path / "bin"), tmp_path / "bin" / "mold")
    job.environment["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    result = job.run(linker="mold")
    assert (result.status, result.outputs["verdict"]) == (1, "failed"), result.log


def test_a_mount_that_would_cover_a_tool_of_the_image_is_refused(job):
    result = job.run(linker="ld", mounts="/usr/include")
    assert result.status == 2 and "/usr/include would cover" in result.report["error"]


def with_own_mount(job, mount):
    """The step sees a mount that the engine does not, as a job in a container does."""
    unshare = [need("unshare"), "--mount", *["--map-root-user"] * bool(os.getuid())]
    job.prefix = [*unshare, "sh", "-c", f'{mount} && exec "$@"', "sh"]


def test_a_job_in_a_container_is_told_what_to_do(job):
    (inside := job.temp / "inside").mkdir()
    with_own_mount(job, f"mount -t tmpfs none '{inside}'")
    job.environment["RUNNER_TEMP"] = str(inside)
    log, _ = (step := job.start(linker="ld")).communicate(timeout=300)
    assert step.returncode == 2 and "Set `container: false`" in log, log


def test_an_engine_beside_the_runner_gets_copies_of_the_libraries(job, tmp_path):
    libc = system_libraries()["libc.so.6"].resolve()
    with_own_mount(job, f"mount --bind '{shutil.copy(libc, tmp_path)}' '{libc}'")
    look = f"grep /runner/ /proc/self/mountinfo > '{job.out}/mounts'"
    result = job.run(linker=job.linker(look, real=need("ld.lld-22")))
    assert result.status == 0, result.log
    mounts = (job.out / "mounts").read_text().splitlines()
    assert any("libLLVM" in line for line in mounts) and all("/copies/" in x for x in mounts)


def test_gpus_on_an_engine_without_any_is_an_error(job):
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine has a GPU")
    result = job.run(linker="ld", gpus="all")
    assert result.status == 2 and "GPU" in result.report["error"]
    assert containers_of(job) == []
