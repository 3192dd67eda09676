"""`--sanitize`, with a compute-sanitizer that replays what record.py kept from a real GPU."""

import json
import os
import shlex
from pathlib import Path

import pytest

from gpu.planted import KERNELS, planted_line, write_fault_cases
from gpu.stand_ins import faulty, gpu_driver, run, script
from linkdet.report.merge import merge_folders
from support import need, write_files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("toolkit")]
RECORDINGS = sorted(Path(__file__).with_name("recorded").iterdir())
# Stands in for the CUDA program in the run without a sanitizer.
WITH_CC = 'compile = "cc -c main.c"\ndriver = "cc"\nlink = "main.o -o faults"\n'
MAIN = "int main(void) { return 0; }\n"
REPLAY = """
echo "$*" >> {calls}
for word; do
  case $previous in --save) xml=$word ;; --log-file) log=$word ;; ./faults) fault=$word ;; esac
  previous=$word
done
cd {recording}
[ -e "$fault.log" ] || fault=clean
cp $fault.log "$log"
[ ! -e $fault.xml ] || cp $fault.xml "$xml"
case $fault in {statuses} esac
"""
EVERY_TOOL = (
    "--check-device-heap yes --check-bulk-copy yes --check-exit-code yes "
    "--check-warpgroup-mma yes --nvtx true --error-exitcode 86"
)


def sanitized(folder, *options, recording=RECORDINGS[-1], text=None, linker=None, env=None):
    """Run the cases in `folder`/cases. The sanitizer's command lines go to `folder`/calls."""
    statuses = json.loads((recording / "about.json").read_text())["statuses"]
    replay = REPLAY.format(
        calls=shlex.quote(str(folder / "calls")),
        recording=shlex.quote(str(recording)),
        statuses=" ".join(f"{fault}) exit {status} ;;" for fault, status in statuses.items()),
    )
    script(folder / "bin" / "compute-sanitizer", text or replay)
    path = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "CUDA_HOME": "", "CUDA_PATH": ""}
    env = gpu_driver(folder / "driver") | path | (env or {})
    options = ("--fixtures", folder / "cases", "--relinks", "1", *options)
    return run(folder / "out", linker or need("ld.bfd"), *options, env=env)


def write_case(folder, keys, main=MAIN, name="own"):
    spec = f"{WITH_CC}{keys}\n"
    write_files(folder / "cases" / name, {"test.toml": spec, "main.c": main})


def calls(folder):
    return (folder / "calls").read_text().splitlines()


@pytest.fixture(scope="module", params=RECORDINGS, ids=lambda path: path.name)
def replayed(request, tmp_path_factory, toolkit):
    folder = tmp_path_factory.mktemp("replay")
    write_fault_cases(folder / "cases", WITH_CC, {"main.c": MAIN})
    return sanitized(folder, "--sanitize", "all", recording=request.param)[1]


@pytest.mark.parametrize(
    ("fault", "tool", "text"),
    [
        ("memcheck", "memcheck", "Invalid __global__ write of size 4 bytes"),
        ("racecheck", "racecheck", "Race condition: write at faults.cu"),
        ("initcheck", "initcheck", "Uninitialized __global__ memory read"),
        ("synccheck", "synccheck", "Barrier error: Invalid arguments"),
        ("warp-race", "racecheck", "Race condition"),
        ("leak", "memcheck", "Leaked 256 bytes"),
        ("api", "memcheck", "cudaErrorInvalidDevice"),
    ],
)
def test_a_fault_is_one_finding_at_its_line_in_the_users_file(replayed, fault, tool, text):
    [finding] = replayed[fault]["findings"]
    assert (finding["kind"], finding["level"], finding["tool"]) == ("sanitizer", "failure", tool)
    assert text in finding["message"]
    assert fault not in KERNELS or f" in kernel {KERNELS[fault]} " in finding["message"]
    assert finding["location"]["path"].endswith(f"/cases/{fault}/faults.cu")
    assert finding["location"]["line"] == planted_line(fault)


def test_an_assertion_names_the_kernel_and_not_the_runtime(replayed):
    [finding] = replayed["assert"]["findings"]
    assert finding["message"].startswith("Warp assert in kernel fail_assertion")


@pytest.mark.parametrize(
    ("fault", "status", "reason"),
    [
        ("clean", "deterministic", ""),
        ("exit", "failed", "memcheck found nothing, but faults itself exited with status 7"),
        ("abort", "failed", "memcheck found nothing, but faults itself"),
        ("no-cuda", "error", "faults made no CUDA call"),
    ],
)
def test_other_endings_are_not_findings(replayed, fault, status, reason):
    assert (replayed[fault]["status"], replayed[fault]["findings"]) == (status, [])
    assert reason in (replayed[fault]["reason"] or "")


def test_each_tool_gets_cccls_options_and_the_log_shows_them(tmp_path):
    write_case(tmp_path, "run = './faults --size 3'\n[cuda]")
    known = write_files(tmp_path, {"known.xml": "<ComputeSanitizerOutput/>"}) / "known.xml"
    done, _ = sanitized(tmp_path, "--sanitize", "memcheck,synccheck", "--suppressions", known)
    memcheck, synccheck = calls(tmp_path)
    leaks = "--leak-check full --padding 512 --track-stream-ordered-races all"
    assert memcheck.startswith(f"--tool memcheck {EVERY_TOOL} {leaks} ")
    assert synccheck.startswith(f"--tool synccheck {EVERY_TOOL} --suppressions {known} ")
    assert f"--suppressions {known} " in memcheck and memcheck.endswith(" ./faults --size 3")
    assert " ".join(done.stdout.split()).count("./faults --size 3` exited with status 0") == 2


@pytest.mark.parametrize(
    ("keys", "mark", "is_catch2"),
    [("", "--list-reporters", True), ("catch2 = true", "", True), ("", "--list", False)],
)
def test_catch2_programs_get_their_arguments(tmp_path, keys, mark, is_catch2):
    write_case(tmp_path, f"run = './faults a'\n[cuda]\n{keys}", f'char o[] = "{mark}";\n{MAIN}')
    sanitized(tmp_path, env={"CCCL_TEST_MODE": "compute-sanitizer-initcheck"})
    [call] = calls(tmp_path)
    assert call.endswith("./faults a" + " --durations yes ~[skip-cs-initcheck]" * is_catch2)


def test_skip_rules_match_by_name_and_tool(tmp_path):
    for name in ("slow-sort", "quick"):
        write_case(tmp_path, f"run = './faults {name}'\n[cuda]", name=name)
    rule = '[[sanitizer_skip]]\nname = "slow-*"\ntools = ["racecheck"]\nreason = "too slow"\n'
    config = write_files(tmp_path, {"linkdet.toml": rule}) / "linkdet.toml"
    _, cases = sanitized(tmp_path, "--sanitize", "memcheck,racecheck", "--config", config)
    assert "racecheck skipped: too slow" in cases["slow-sort"]["notes"]
    ran = {(call.split()[1], call.split()[-1]) for call in calls(tmp_path)}
    assert ran == {("memcheck", "slow-sort"), ("memcheck", "quick"), ("racecheck", "quick")}


REQUIRED = ("--gpu", "require", "--sanitize", "all")
SKIP_ALL = "[[cuda.sanitizer_skip]]\nname = '*'\nreason = 'too slow'"


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ("run = './faults'\n[cuda]", 0),
        ("run = './faults'", 2),
        ("[cuda]", 2),
        (f"run = './faults'\n{SKIP_ALL}", 2),
    ],
)
def test_require_is_not_green_when_nothing_was_sanitized(tmp_path, keys, status):
    write_case(tmp_path, keys)
    done, cases = sanitized(tmp_path, *REQUIRED)
    assert (done.returncode, cases["own"]["status"]) == (status, "deterministic")
    assert (
        ("nothing was sanitized" in done.stderr) == (not cases["own"]["sanitized"]) == bool(status)
    )


def test_a_shard_may_leave_the_sanitizing_to_another(tmp_path):
    write_case(tmp_path, "run = './faults'")
    assert sanitized(tmp_path, *REQUIRED, "--shard", "1/1")[0].returncode == 0
    assert "nothing was sanitized" in merge_folders([tmp_path / "out"]).error


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("exit 0", "could not run memcheck"),
        ("echo 'Error: Device not supported. ERROR SUMMARY: 1 error'; exit 86", "could not run"),
        ("echo 'Internal Sanitizer Error: ERROR SUMMARY: 1 error'; exit 86", "did not check all"),
    ],
)
def test_a_sanitizer_that_checks_nothing_is_an_error(tmp_path, text, reason):
    write_case(tmp_path, "run = './faults'\n[cuda]")
    done, cases = sanitized(tmp_path, "--sanitize", "memcheck", text=text)
    assert done.returncode == 2 and reason in cases["own"]["reason"]


@pytest.mark.parametrize(
    ("status", "reason"),
    [(0, "It passes when the system's linker links it"), (3, "fails with the system's linker too")],
)
def test_a_program_that_fails_is_linked_again_to_see_whose_fault_it_is(tmp_path, status, reason):
    write_case(tmp_path, "run = './faults'\n[cuda]", MAIN.replace("0", str(status)))
    linker = faulty(tmp_path / "ld", 'echo "exit 9" > "$out"')
    done, cases = sanitized(tmp_path, linker=linker)
    assert done.returncode == 1 and reason in cases["own"]["reason"]


def test_a_sanitizer_from_before_cuda_12_6_runs_without_the_check_that_it_lacks(tmp_path):
    write_case(tmp_path, "run = './faults'\n[cuda]")
    refusal = "echo \"unrecognised option '--check-bulk-copy'\" >&2; exit 255"
    replay = REPLAY.format(calls=tmp_path / "calls", recording=RECORDINGS[0], statuses="")
    text = f'case "$*" in *--check-bulk-copy*) {refusal};; esac{replay}'
    _, cases = sanitized(tmp_path, "--sanitize", "memcheck", text=text)
    assert cases["own"]["status"] == "deterministic"
    assert "this compute-sanitizer is too old for --check-bulk-copy" in cases["own"]["notes"]
    assert "--check-device-heap yes --check-exit-code yes" in calls(tmp_path)[0]
