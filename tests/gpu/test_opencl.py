import os
import subprocess

import pytest

from gpu.stand_ins import faulty, run
from linkdet.verify.opencl.drivers import isolate
from support import ROOT, linkdet, need, write_files

pytestmark = pytest.mark.usefixtures("pocl")
FEW = ("--relinks", "3")
# "PICK" in the library, where a faulty linker can find it.
KERNEL = """
constant char letters[4] = {80, 73, 67, 75};
kernel void pick(global int *at) { *at = letters[*at]; }
"""
SPEC = """
opencl.source = "pick é.cl"
[[opencl.kernels]]
name = "pick"
global_size = [1]
args = [{ values = [1], expect = [73] }]
"""
HOST = """
import os, sys
from linkdet.verify.opencl.child import Session
session = Session()
program = session.build(open("pick é.cl", "rb").read(), False, "")
# Like pocl 7.2, it has the linker called only where the JIT is switched off.
if sys.argv[1] == "launch" and os.environ.get("POCL_CPU_JIT") == "0":
    argument = {"kind": "buffer", "bytes": "02000000"}
    session.launch(program, {"kernel": "pick", "global": [1], "local": [], "args": [argument]})
"""


def run_own(tmp_path, linker, spec=SPEC, kernel=KERNEL):
    files = {"test.toml": spec, "pick é.cl": kernel, "host.py": HOST}
    folder = write_files(tmp_path / "own, case", files)
    done, cases = run(tmp_path / "out", linker, "--fixtures", folder, *FEW)
    return done.returncode, cases[folder.name]


@pytest.mark.parametrize("linker", ["ld.bfd", "ld.lld", "mold"])
def test_bundled_cases_pass_and_leave_the_users_cache_alone(tmp_path, linker):
    (home := tmp_path / "home").mkdir()
    env = dict.fromkeys(("POCL_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(home))
    done, cases = run(tmp_path / "out", need(linker), "--only", "opencl-*", *FEW, env=env)
    assert done.returncode == 0, done.stdout
    assert [case["status"] for case in cases.values()] == ["deterministic"] * 3
    assert "5 kernel variants" in " ".join(cases["opencl-kernels"]["notes"])
    assert cases["opencl-kernels"]["links"] >= 5 * (2 + 3)
    deviations = cases["opencl-build-contract"]["findings"]
    assert {finding["level"] for finding in deviations} == {"notice"}
    assert "program from clLinkProgram: 0, specified -59" in deviations[0]["message"]
    assert not list(home.iterdir())


def test_a_source_as_windows_saves_it(tmp_path):
    spec, kernel = ("\ufeff" + text.replace("\n", "\r\n") for text in (SPEC, KERNEL))
    status, case = run_own(tmp_path, need("ld.bfd"), spec, kernel)
    assert (status, case["status"], case["findings"]) == (0, "deterministic", [])


def test_a_planted_difference_is_one_finding_named_after_the_kernel(tmp_path):
    status, case = run_own(tmp_path, faulty(tmp_path / "ld", 'printf %08d $$ >> "$out"'))
    assert (status, case["status"]) == (1, "divergent")
    assert {finding["triggers"][0] for finding in case["findings"]} == {"repeat"}
    assert all(finding["output"].endswith("/pick.so") for finding in case["findings"])
    assert sum(bool(finding["bundle"]) for finding in case["findings"]) == 1


def test_a_difference_that_only_two_cold_builds_show(tmp_path):
    linker = faulty(tmp_path / "ld", 'basename "$out" | sha1sum >> "$out"')
    status, case = run_own(tmp_path, linker)
    [finding] = case["findings"]
    assert status == 1 and "two cold builds differ" in finding["message"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("echo refused >&2; exit 1", "the linker exited with status 1 on a kernel"),
        ("kill -SEGV $$", "the linker was killed by SIGSEGV on a kernel"),
        ('echo junk > "$out"', "running kernel pick"),
        ('truncate -s 1000 "$out"', "running kernel pick"),
        ('sed -i s/PICK/PACK/ "$out"', "left 65 in element 0 of argument 0, not 73"),
    ],
)
def test_a_broken_kernel_library_fails(tmp_path, fault, reason):
    status, case = run_own(tmp_path, faulty(tmp_path / "ld", fault))
    assert (status, case["status"]) == (1, "failed")
    assert reason in case["reason"] and "system's linker too" not in case["reason"]


def test_without_expect_the_systems_linker_is_the_reference(tmp_path):
    linker = faulty(tmp_path / "ld", 'sed -i s/PICK/PACK/ "$out"')
    status, case = run_own(tmp_path, linker, SPEC.replace(", expect = [73]", ""))
    assert status == 1 and "left 65 in element 0 of argument 0, not 73" in case["reason"]


def test_the_kernels_own_fault_is_not_the_linkers(tmp_path):
    status, case = run_own(tmp_path, need("ld.bfd"), kernel=KERNEL.replace("letters[*at]", "typo"))
    assert status == 1 and "system's linker too" in case["reason"] and "typo" in case["reason"]


def test_the_contract_builds_an_empty_source_and_for_a_list_of_devices(tmp_path, pocl):
    source = ROOT / "fixtures/opencl-build-contract/contract.c"
    subprocess.run([need("cc"), source, "-l:libOpenCL.so.1", "-o", tmp_path / "checks"], check=True)
    env = os.environ | isolate([pocl], tmp_path)
    printed = subprocess.check_output(tmp_path / "checks", env=env, text=True)
    for row in ("empty source\t0\t0", "list of devices\t0\t0", "device's kernel runs\t42\t42"):
        assert f"{row}\n" in printed


def test_the_contract_blames_a_linker_that_changes_an_answer(tmp_path):
    linker = faulty(tmp_path / "ld", r"""sed -i 's/\*n \*= 2/*n *= 3/' "$out" """)
    done, cases = run(tmp_path / "out", linker, "--only", "opencl-build-contract", *FEW)
    reason = cases["opencl-build-contract"]["reason"]
    assert done.returncode == 1 and "the binary's kernel runs: 63, specified 42" in reason


@pytest.mark.parametrize(("step", "expected"), [("launch", 0), ("build", 2)])
def test_a_host_program_must_make_pocl_link(tmp_path, monkeypatch, step, expected):
    monkeypatch.setenv("POCL_CPU_JIT", "1")
    spec = f'run = "{need("python")} host.py {step}"\n[opencl]\n'
    status, case = run_own(tmp_path, need("ld.bfd"), spec)
    assert status == expected
    assert case["links"] > 3 if step == "launch" else "made pocl link nothing" in case["reason"]


def test_without_pocl_the_cases_are_skipped_and_the_run_is_not_green(tmp_path):
    env = {"OCL_ICD_VENDORS": str(tmp_path)}
    done, cases = run(tmp_path / "out", need("ld.bfd"), "--only", "opencl-*", env=env)
    assert done.returncode == 2
    assert all("pocl is not installed" in case["reason"] for case in cases.values())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("args", "local_sizes = [[2]]\nargs", "does not divide"),
        ("expect = [73]", "expect = [73], count = 2", "one number for each of 2 elements"),
        ("values = [1], expect = [73]", "value = 1", "has no buffer"),
        ("values = [1]", 'type = "uchar", values = [256]', "does not fit its `type`"),
        ("pick é.cl", "absent.cl", "no file absent.cl"),
    ],
)
def test_a_wrong_table_gets_a_message(tmp_path, old, new, message):
    write_files(tmp_path / "case", {"test.toml": SPEC.replace(old, new), "pick é.cl": KERNEL})
    done = linkdet("run", "--linker", need("ld.bfd"), "--fixtures", "case", cwd=tmp_path)
    assert done.returncode == 2 and message in " ".join((done.stdout + done.stderr).split())
