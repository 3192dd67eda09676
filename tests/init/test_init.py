"""`linkdet init`: green today, and red for anything new."""

import subprocess

import pytest
import tomli
import yaml

from linkdet.system.version import SUITE
from planting import PROFILE, SPEC, findings, planted, scripted, small_case
from support import ROOT, linkdet, need, read_report, write_files

WORKFLOW = ".github/workflows/linkdet.yml"
FEW = ("--relinks", "12")


def command(name, folder, *args, linker="./planted-ld"):
    return linkdet(name, "--linker", linker, "--fixtures", "cases", *FEW, *args, cwd=folder)


def config_of(folder):
    return tomli.loads((folder / "linkdet.toml").read_text())


def test_a_known_fault_passes_and_a_new_one_in_the_same_output_fails(tmp_path):
    small_case(tmp_path / "cases/small")
    write_files(tmp_path, {"profile.toml": f"# ours\n{PROFILE}"})
    planted(tmp_path, "threads > 1 && every(2)")
    assert command("init", tmp_path, "--config", "profile.toml").returncode == 0
    assert (tmp_path / "linkdet.toml").read_text().startswith("# ours\n")
    [entry] = config_of(tmp_path)["allow"]
    assert (entry["case"], entry["output"], entry["key"]) == (
        "small",
        "out",
        "elf:.data:content@slot",
    )
    assert "threads" in entry["trigger"] and 0 < entry["rate"] <= 1
    for seed in (11, 12):
        done = command("run", tmp_path, "--seed", seed)
        assert done.returncode == 0 and "fixed" not in done.stdout

    planted(tmp_path, "threads > 1 ? every(2) : 2 * mapped")
    assert command("run", tmp_path, "--relinks", 30).returncode == 1
    new = [each for each in findings(read_report(tmp_path / "linkdet-out")) if not each["excused"]]
    assert [each["triggers"] for each in new] == [["backing"]]

    assert command("init", tmp_path, "--update", "--relinks", 30).returncode == 0
    assert config_of(tmp_path)["allow"][0] == entry
    assert command("run", tmp_path, "--relinks", 30).returncode == 0


def test_a_newer_case_or_check_gives_notices_until_it_is_adopted(tmp_path):
    linker = scripted(tmp_path, 'link; [ -z "$TZ" ] || chmod -x out')
    small_case(tmp_path / "cases/small")
    of_an_earlier_release = '# ours\n[[expect]]\nstatus = "skipped"\nreason = "none"\ncases = []\n'
    write_files(tmp_path, {"linkdet.toml": of_an_earlier_release})
    done = command("run", tmp_path, linker=linker)
    assert done.returncode == 0 and "init --update" in done.stdout
    assert command("run", tmp_path, "--baseline", "ld.bfd", linker=linker).returncode == 1
    assert command("init", tmp_path, "--update", linker=linker).returncode == 0
    assert (config_of(tmp_path)["suite"], len(config_of(tmp_path)["allow"])) == (SUITE, 1)
    write_files(tmp_path, {"linkdet.toml": f"suite = {SUITE}\n{of_an_earlier_release}"})
    assert command("run", tmp_path, linker=linker).returncode == 1


def test_init_says_what_the_build_lacks_and_writes_nothing_after_its_deadline(tmp_path):
    small_case(tmp_path / "cases/small")
    done = command("init", tmp_path, "--deadline", "3s", linker=scripted(tmp_path, "sleep 600"))
    assert done.returncode == 2 and not (tmp_path / "linkdet.toml").exists()
    for flag, is_said in (("-g0", True), ("-g1", False)):
        planted(tmp_path, "0", flag)
        done = command("init", tmp_path, "--force", "--relinks", 1)
        assert ("no line tables" in done.stdout) == is_said


def test_a_case_that_starts_to_be_skipped_fails(tmp_path):
    foreign = f'{SPEC}captured_from = "lld"\n'
    small_case(tmp_path / "cases/plain")
    small_case(tmp_path / "cases/folding", foreign.replace("-o out", "--gc-sections -o out"))
    small_case(tmp_path / "cases/never", foreign.replace("-o out", "--no-such-flag -o out"))
    linker = scripted(tmp_path, "link")
    few = ("--relinks", 2)
    assert command("init", tmp_path, *few, linker=linker).returncode == 0
    assert [entry["cases"] for entry in config_of(tmp_path)["expect"]] == [["never"]]
    assert command("run", tmp_path, *few, linker=linker).returncode == 0

    scripted(tmp_path, 'case "$*" in *gc-sections*) echo unknown option >&2; exit 1;; esac; link')
    done = command("run", tmp_path, *few, linker=linker)
    statuses = {
        case["name"]: case["status"] for case in read_report(tmp_path / "linkdet-out")["cases"]
    }
    assert statuses == {"folding": "failed", "never": "skipped", "plain": "deterministic"}
    assert done.returncode == 1 and "does not expect that" in done.stdout


def test_a_bundled_case_that_starts_to_lose_an_option_fails(tmp_path):
    def ending(name, rejected, *args):
        refusal = f'case "$*" in *{rejected}*) echo "unknown option {rejected}" >&2; exit 1;; esac'
        linker = scripted(tmp_path, f"{refusal}; link")
        options = ("--only", "gc-sections", "--relinks", 1, *args)
        return linkdet(name, "--linker", linker, *options, cwd=tmp_path)

    assert ending("init", "--nothing").returncode == 0
    lost = ending("run", "--gc-sections")
    assert lost.returncode == 1 and "rejects --gc-sections" in lost.stdout
    assert ending("init", "--gc-sections", "--update").returncode == 0
    assert "--gc-sections" in config_of(tmp_path)["expect"][-1]["left_out"]
    assert ending("run", "--gc-sections").returncode == 0


def test_a_case_that_fails_today_is_reported_until_it_works(tmp_path):
    small_case(tmp_path / "cases/plain")
    small_case(tmp_path / "cases/broken", SPEC.replace("-o out", "--gc-sections -o out"))
    linker = scripted(tmp_path, 'case "$*" in *gc-sections*) exit 1;; esac; link')
    few = ("--relinks", 2)
    assert command("init", tmp_path, *few, linker=linker).returncode == 0
    done = command("run", tmp_path, *few, "--verbose", linker=linker)
    assert done.returncode == 0 and "it fails, as linkdet.toml expects" in done.stdout
    scripted(tmp_path, "link")
    assert "broken is tested now" in command("run", tmp_path, *few, linker=linker).stdout


def test_a_file_with_only_a_profile_is_added_to_once(tmp_path):
    small_case(tmp_path / "cases/small")
    write_files(tmp_path, {"linkdet.toml": f"# ours\n{PROFILE}"})
    planted(tmp_path, "threads > 1")
    assert command("init", tmp_path).returncode == 0
    text = (tmp_path / "linkdet.toml").read_text()
    assert text.startswith("# ours\n") and PROFILE.strip() in text and config_of(tmp_path)["allow"]
    assert "--update" in command("init", tmp_path).stderr


def test_nothing_is_overwritten_unasked(tmp_path):
    small_case(tmp_path / "cases/small")
    mine = '\ufeffvary = "-clock"\r\n[[allow]]\r\nkey = "old"\r\nreason = "mine"\r\n'
    write_files(tmp_path, {"linkdet.toml": mine, WORKFLOW: "mine"})

    def init(*args):
        return command("init", tmp_path, "--relinks", 2, *args, linker=need("ld.bfd"))

    refused = init()
    assert refused.returncode == 2 and "--force" in refused.stderr
    assert (tmp_path / "linkdet.toml").read_bytes() == mine.encode()
    assert init("--update").returncode == 0
    assert config_of(tmp_path)["allow"][0]["reason"] == (tmp_path / WORKFLOW).read_text() == "mine"
    assert init("--force").returncode == 0
    assert config_of(tmp_path).keys() == {"suite", "vary", "expect"}
    assert "uses:" in (tmp_path / WORKFLOW).read_text()


@pytest.mark.parametrize("config", [None, "allow = []"])
def test_no_file_is_written_if_init_cannot_work(tmp_path, config):
    small_case(tmp_path / "cases/small", f'{SPEC}skip = "not today"\n')
    write_files(tmp_path, {"other.toml": config or ""})
    done = command("init", tmp_path, "--config", "other.toml", linker=need("ld.bfd"))
    assert done.returncode == 2 and ("[[allow]]" if config else "no file") in done.stderr
    assert not (tmp_path / "linkdet.toml").exists() and not (tmp_path / ".github").exists()


def test_the_linkers_own_tests_go_into_a_valid_workflow(tmp_path):
    small_case(tmp_path)
    write_files(tmp_path, {"Cargo.toml": "", "target/release/.keep": ""})
    linker = scripted(tmp_path / "target/release", "link", name="my-ld")
    tests = ["sh", "-c", "as a.s -o a.o && target/release/my-ld a.o -o out # x: y"]
    done = linkdet("init", "--linker", linker, "--relinks", 2, "--", *tests, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    subprocess.run([need("actionlint"), tmp_path / WORKFLOW], check=True)
    workflow = yaml.safe_load((tmp_path / WORKFLOW).read_text())
    _, build, *_, action, _ = workflow["jobs"]["determinism"]["steps"]
    assert build["run"] == "cargo build --release"
    assert action["with"]["linker"] == "target/release/my-ld"
    assert action["with"]["tests"] == f"sh -c '{tests[2]}'"
    assert (
        action["with"].keys() <= yaml.safe_load((ROOT / "action.yml").read_text())["inputs"].keys()
    )


def test_a_listed_refusal_that_has_ended_is_pointed_out(tmp_path, check):
    listed = '[[expect]]\nstatus = "partial"\nreason = "r"\ncases = ["*"]\nrefused = ["threads"]\n'
    _, report = check(planted(tmp_path, "0"), "--relinks", 4, config=listed)
    assert [each.partition(";")[0] for each in report["warnings"]] == [
        "the linker takes `threads` now"
    ]
