"""Any linker that runs on the runner runs in the Action's container."""

import hashlib
import os
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest

from planting import SOURCE, SPEC, planted
from support import need, write_files

from .job import docker

pytestmark = [pytest.mark.docker, pytest.mark.slow]


def build(folder, output, source, *flags, compiler="cc"):
    file = write_files(folder, {f"{output}.c": source}) / f"{output}.c"
    subprocess.run([need(compiler), file, *flags, "-o", folder / output], check=True)
    return folder / output


def statuses(result):
    return {case["name"]: case["status"] for case in result.report["cases"]}


def triggers(result):
    (case,) = result.report["cases"]
    return [finding["triggers"] for finding in case["findings"]]


def test_lld_22_and_a_baseline_behind_a_link_bring_their_own_libraries(job):
    linker = Path(shutil.copy(need("ld.lld-22"), job.workspace))
    only = ["c-pie", "lto-full"]
    result = job.run(
        linker="./ld.lld-22", baseline=need("mold-2.40.4"), fixtures="", only="\n".join(only)
    )
    assert (result.status, result.commands) == (0, []), result.log
    assert statuses(result) == dict.fromkeys(only, "deterministic")
    assert result.report["linker"]["sha256"] == hashlib.sha256(linker.read_bytes()).hexdigest()
    assert "mold 2.40.4" in result.report["baseline"]["version"]


def test_the_runners_gnu_ld_loads_the_images_lto_plugin(job):
    shutil.copy(need("ld.bfd"), job.workspace)
    result = job.run(linker="./ld.bfd", fixtures="", only="lto-gcc")
    assert statuses(result) == {"lto-gcc": "deterministic"}, result.log
    own = subprocess.run([need("ld.bfd"), "--version"], capture_output=True, text=True)
    assert result.report["linker"]["version"] in own.stdout


def elf_hash(name):
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return struct.pack("<I", value)


def test_a_runner_with_a_newer_glibc_than_the_image(job, image, tmp_path):
    # The runner's glibc is the image's, with its newest version renamed.
    (newer := tmp_path / "newer").mkdir()
    copy = "cp -L /usr/lib/*-linux-gnu/libc.so.6 /usr/lib/*-linux-gnu/ld-linux-* /newer"
    user = f"--user={os.getuid()}"
    docker("run", "--rm", user, f"--volume={newer}:/newer", "--entrypoint=sh", image, "-c", copy)
    libc, old, new = newer / "libc.so.6", b"GLIBC_2.41", b"GLIBC_2.99"
    libc.write_bytes(libc.read_bytes().replace(old, new).replace(elf_hash(old), elf_hash(new)))
    ldconfig = f"#!/bin/sh\necho {newer} > $0.conf; /sbin/ldconfig -X -i -C $0.cache -f $0.conf\n"
    write_files(tmp_path, {"bin/ldconfig": f'{ldconfig}exec /sbin/ldconfig -C $0.cache "$@"\n'})
    (tmp_path / "bin/ldconfig").chmod(0o755)

    uses = write_files(tmp_path, {"uses.c": "int sched_getattr(); void *uses = sched_getattr;"})
    flags = [uses / "uses.c", "-Wl,--no-as-needed,--allow-shlib-undefined", libc]
    linker = planted(job.workspace, "unset_memory() == 0", *flags)
    write_files(job.workspace, {"tiny/a.s": SOURCE, "tiny/test.toml": SPEC})
    without = job.run(linker=str(linker), out="")
    assert without.status == 2 and "GLIBC_2.99' not found" in without.report["error"]

    job.environment["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    result = job.run(linker=str(linker), relinks="12")
    assert (result.status, triggers(result)) == (1, [["heap"]]), result.log


def test_a_musl_linker_and_a_static_baseline_meet_the_conditions(job, tmp_path, monkeypatch):
    write_files(job.workspace, {"tiny/a.s": SOURCE, "tiny/test.toml": SPEC})
    baseline = planted(tmp_path, "0", "-static")
    library = build(tmp_path / "lib", "libown.so", "int own;", "-shared", compiler="musl-gcc")
    monkeypatch.setattr("planting.need", lambda x: need("musl-gcc" if x == "cc" else x))
    flags = ["-Wl,--no-as-needed", f"-L{library.parent}", "-lown", f"-Wl,-rpath,{library.parent}"]
    linker = planted(job.workspace, f"labs(time(0) - {int(time.time())}) > 86400", *flags)
    assert b"ld-musl" in linker.read_bytes()
    result = job.run(linker=str(linker), baseline=str(baseline), relinks="12")
    assert (result.status, triggers(result)) == (1, [["clock"]]), result.log


def test_a_script_of_several_words_finds_what_it_names(job, tmp_path):
    library = build(tmp_path / "o p t/lib", "libown.so", "int own;", "-shared")
    source = "extern int own; int main(void) { return own; }"
    build(tmp_path / "o p t/bin", "helper", source, f"-L{library.parent}", "-lown")
    script = f"""#!/bin/sh
        LD_LIBRARY_PATH="{library.parent}" "$(dirname "$0")/../bin/helper" || exit
        [ "$1" = ld ] && shift && exec ld.lld-22 "$@"
    """
    tool = write_files(tmp_path / "o p t", {"scripts/tool": script}) / "scripts/tool"
    tool.chmod(0o755)
    result = job.run(linker=f"'{tool}' ld", relinks="12")
    assert (result.status, result.commands) == (0, []), result.log
    assert "LLD 22." in result.report["linker"]["version"]
    not_applied = result.report["cases"][0]["coverage"]["not_applied"]
    assert {name.partition("=")[0] for name in not_applied} <= {"linker-path"}


def test_a_missing_library_is_named(job, tmp_path):
    library = build(tmp_path, "libgone.so", "int own;", "-shared")
    linker = planted(job.workspace, "0", "-Wl,--no-as-needed", f"-L{tmp_path}", "-lgone")
    library.unlink()
    result = job.run(linker=str(linker))
    assert result.status == 2 and "libgone.so" in result.report["error"]


def test_other_builds_come_in_as_the_linker_does(job, tmp_path):
    write_files(job.workspace, {"tiny/a.s": SOURCE, "tiny/test.toml": SPEC})
    fault = "(char)-1 > 0"
    linker = planted(job.workspace, fault, "-fsigned-char")
    healthy = planted(tmp_path, fault, "-fsigned-char", "-O0")
    arm = planted(tmp_path, fault, name="arm-ld", compiler="aarch64-linux-gnu-gcc")
    others = f"{healthy}\nqemu-aarch64 -L /usr/aarch64-linux-gnu {arm}"
    result = job.run(linker=str(linker), other_builds=others, relinks="1")
    assert (result.status, triggers(result)) == (1, [["build"]]), result.log
    assert "other build 2" in result.report["cases"][0]["findings"][0]["evidence"][-1]["mix"]
