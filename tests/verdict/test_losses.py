"""A linker that has lost an ability, and a run that has tested nothing, are not green."""

import pytest

from planting import PROFILE, SPEC, findings, planted, scripted, small_case
from support import linkdet, need, read_report, write_files


def refusing(condition, message):
    return f'{condition} && (fputs("error: {message}\\n", stderr), exit(1), 0)'


HAS = 'strstr(words[count - 1], "{0}") || strstr(words[count - 2], "{0}")'.format
ABILITIES = {
    "threads": refusing(f"({HAS('--threads')})", "unknown option"),
    "threads=16": refusing("threads >= 16", "no --threads=16"),
    "build-id=--build-id=sha1": refusing(f"slot && ({HAS('--build-id')})", "no room"),
    "limits=files=few stack=2": refusing("soft_limit(RLIMIT_NOFILE) < 500", "too many files"),
}


@pytest.mark.parametrize("subject", ABILITIES)
def test_a_refusal_is_listed_and_is_red_only_if_it_is_new(tmp_path, check, subject):
    old, new = planted(tmp_path, "0", name="old-ld"), planted(tmp_path, ABILITIES[subject])
    done, report = check(new, "--relinks", 24)
    assert (done.returncode, findings(report)) == (0, [])
    assert subject in report["cases"][0]["coverage"]["not_applied"]
    done, report = check(new, "--relinks", 24, "--baseline", old)
    assert (done.returncode, subject in report["cases"][0]["reason"]) == (1, True)
    assert check(new, "--relinks", 24, "--baseline", new)[0].returncode == 0


@pytest.mark.parametrize("subject", ["threads", "limits=files=few stack=2"])
def test_a_refusal_is_red_against_the_file_of_init_until_that_is_updated(tmp_path, seed, subject):
    small_case(write_files(tmp_path, {"profile.toml": PROFILE}) / "small")

    def status(command, relinks, *args):
        common = ("--linker=./planted-ld", "--fixtures=small", "--seed", seed, "--relinks", relinks)
        return linkdet(command, *common, *args, cwd=tmp_path).returncode

    planted(tmp_path, "0")
    assert status("init", 1, "--config=profile.toml") == 0
    planted(tmp_path, ABILITIES[subject])
    assert [status("run", 4), status("init", 1, "--update"), status("run", 24)] == [1, 0, 0]


def test_a_file_that_lists_no_refusals_holds_none_against_the_linker(tmp_path, check):
    config = '[[expect]]\nstatus = "skipped"\nreason = "none"\ncases = []\n'
    assert (
        check(planted(tmp_path, ABILITIES["threads"]), "--relinks", 4, config=config)[0].returncode
        == 0
    )


def test_a_linker_that_rejects_everything_is_not_green_on_links_that_must_fail(tmp_path, check):
    linker, failing = scripted(tmp_path, "echo no >&2; exit 1"), SPEC + "link_fails = true\n"
    done, report = check(linker, "--relinks", 4, spec=failing)
    assert (done.returncode, "no successful link" in report["error"]) == (2, True)
    small_case(tmp_path / "good")
    spec = failing.replace("a.o -o out", "a.o a.o -o out")
    assert check(need("ld.bfd"), "--relinks", 4, "--fixtures=good", spec=spec)[0].returncode == 0


def test_a_missing_tool_is_an_error_for_a_users_case(check):
    done, report = check(need("ld.bfd"), spec=SPEC.replace('"as ', '"ass-embler '))
    assert (done.returncode, report["cases"][0]["status"]) == (2, "error")
    assert "ass-embler is not installed" in done.stderr


def test_a_missing_tool_skips_a_bundled_case_unless_that_is_new(tmp_path):
    for tool in ("sh", "as", "cc", "gcc", "ld", "ld.bfd", "readelf"):
        (tmp_path / tool).symlink_to(need(tool))
    small_case(tmp_path / "small")
    args = ["run", "--linker=ld.bfd", "--fixtures=small", "--bundled", "--relinks=1"]
    args += ["--only=small", "--only=lto-thin"]
    statuses = []
    for config in ("", '[[expect]]\nstatus = "skipped"\nreason = "none"\ncases = []\n'):
        write_files(tmp_path, {"linkdet.toml": config})
        done = linkdet(*args, cwd=tmp_path, env={"PATH": str(tmp_path)})
        statuses.append(
            (done.returncode, read_report(tmp_path / "linkdet-out")["cases"][0]["status"])
        )
    assert statuses == [(0, "skipped"), (2, "error")]


@pytest.mark.parametrize(("status", "result"), [("1", "skipped"), ("$((call % 2 + 1))", "failed")])
def test_the_refusals_of_a_bundled_case_are_compared(tmp_path, status, result):
    linker = scripted(tmp_path, f"echo unsupported >&2; exit {status}")
    linkdet("run", "--linker", linker, "--only", "common-symbols", cwd=tmp_path)
    assert read_report(tmp_path / "linkdet-out")["cases"][0]["status"] == result
