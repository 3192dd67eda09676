"""Cases and configuration as people write and save them."""

import pytest

from planting import PROFILE, SPEC, check, findings, planted, scripted, small_case
from support import linkdet, need, read_report, write_files

HELLO = '#include <stdio.h>\nint main(void) { puts("hello"); return 3; }\n'
PROGRAM = """
compile = "cc -c hello.c"
driver = "cc"
link = "hello.o -o hello"
run = "./hello"
"""


def run_program(folder, keys, linker="ld.bfd"):
    write_files(folder / "program", {"test.toml": PROGRAM + keys, "hello.c": HELLO})
    done = linkdet("run", "--linker", linker, "--fixtures", "program", "--relinks", 2, cwd=folder)
    return done.returncode, read_report(folder / "linkdet-out")["cases"]


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ('expect.stdout = "hello\\n"\nexpect.exit = 3\nexpect.readelf = [".text"]', 0),
        ('expect.stdout = "goodbye\\n"\nexpect.exit = 3', 1),
        ("expect.exit = 0", 1),
        ('expect.exit = 3\nexpect.readelf = [".nowhere"]', 1),
        ('expect.exit = 3\nexpect.readelf = ["!.text"]', 1),
    ],
)
def test_expectations(tmp_path, keys, status):
    code, (case,) = run_program(tmp_path, keys)
    assert (code, case["status"]) == (status, "failed" if status else "deterministic")


def test_a_cross_target_runs_under_qemu(tmp_path):
    need("aarch64-linux-gnu-gcc"), need("qemu-aarch64")
    keys = 'targets = ["aarch64-linux-gnu"]\nexpect.exit = 3\nexpect.readelf = ["AArch64"]'
    code, (case,) = run_program(tmp_path, keys, need("ld.lld"))
    assert (code, case["name"]) == (0, "program[aarch64-linux-gnu]")


def test_qlds_not_implemented_yet_is_a_skip_and_all_skipped_is_an_error(tmp_path):
    linker = tmp_path / "ld"
    linker.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exec echo "qld 0.1.1"\n'
        'echo "relaxation: not implemented yet" >&2; exit 1\n'
    )
    linker.chmod(0o755)
    done, report = check(tmp_path, linker)
    assert (done.returncode, report["cases"][0]["status"]) == (2, "skipped")
    assert "nothing was tested" in done.stderr


def test_a_rejected_case_fails_if_it_is_the_users_and_is_skipped_if_bundled(tmp_path):
    linker = scripted(tmp_path, "echo unsupported >&2; exit 1")
    assert check(tmp_path, linker)[1]["verdict"] == "failed"
    linkdet("run", "--linker", linker, "--only", "c-pie", cwd=tmp_path)
    assert read_report(tmp_path / "linkdet-out")["cases"][0]["status"] == "skipped"


@pytest.mark.parametrize(
    ("spec", "config", "words"),
    [
        ("link = ", "", ["test.toml", "not valid TOML"]),
        ("link = 7", "", ["test.toml", "`link`"]),
        ('lnk = "a.o"', "", ["test.toml", "did you mean `link`"]),
        (SPEC + 'timeout = "long"', "", ["test.toml", "`timeout`"]),
        (SPEC + "#" * (17 << 20), "", ["test.toml", "larger than 16 MiB"]),
        (SPEC, 'vray = "+mtime"\n', ["linkdet.toml", "did you mean `vary`"]),
        (SPEC, 'pass_env = ["GITHUB_TOKEN"]\n', ["linkdet.toml", "secret"]),
        (SPEC, '[[allow]]\nkey = "x"\n', ["linkdet.toml", "reason"]),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_file_is_named_with_its_key(tmp_path, spec, config, words):
    done, report = check(tmp_path, "ld.bfd", spec=spec, config=config)
    assert (done.returncode, report["verdict"]) == (2, "error")
    assert all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--linker", "no-such-ld"], "no such linker"),
        (["--linker", "small/a.s"], "not executable"),
        (["--fixtures", "nowhere"], "no such folder"),
        (["--only", "nothing"], "no cases match"),
        (["--vary", "+clok"], "did you mean `clock`"),
    ],
)
def test_a_bad_argument(tmp_path, args, words):
    done, _ = check(tmp_path, "ld.bfd", *args)
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("timeuot = 5", "did you mean `timeout`"),
        ('machine = "aarch46"', "did you mean `aarch64`"),
        ("expect.exit = 3", "not checked without `run`"),
    ],
)
def test_a_key_that_can_have_no_effect_is_a_warning(tmp_path, line, words):
    done, report = check(tmp_path, "ld.bfd", spec=SPEC + line)
    assert done.returncode == 0
    assert words in report["warnings"][0]


@pytest.mark.parametrize("name", ["with space", "a,b", "déjà vu", "-dash", "it's $(x)"])
def test_odd_paths_crlf_and_a_byte_order_mark_change_nothing(tmp_path, name):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    home = tmp_path / name
    small_case(home / name, saved(SPEC))
    write_files(home, {"tmp/keep": "", "own.toml": saved(PROFILE)})
    planted(home, "had_output && mapped")
    done = linkdet(
        *("run", "--linker", f"{name}/planted-ld", "--fixtures", f"{name}/{name}"),
        *("--config", f"{name}/own.toml", "--out", f"{name}/out"),
        env={"TMPDIR": str(home / "tmp"), "LINKDET_CACHE": str(home / "cache")},
        cwd=tmp_path,
    )
    report = read_report(home / "out")
    assert (done.returncode, report["cases"][0]["name"]) == (1, name)
    (finding,) = findings(report)
    assert finding["triggers"] == ["backing", "stale-output"]
    assert "clock" in report["cases"][0]["coverage"]["conditions"]
    assert linkdet("replay", home / "out" / finding["bundle"]).returncode == 1


@pytest.mark.parametrize(
    ("tool", "kind"),
    [("ld.bfd", "gnu-ld"), ("ld.gold", "gold"), ("ld.lld", "lld"), ("mold", "mold")],
)
def test_a_linker_is_known_by_what_it_says_and_not_by_its_path(tmp_path, tool, kind):
    linker = tmp_path / "wild"
    linker.write_text(f'#!/bin/sh\nexec {need(tool)} "$@"\n')
    linker.chmod(0o755)
    done, report = check(tmp_path, linker, "--relinks", 12)
    assert (done.returncode, report["linker"]["kind"]) == (0, kind)


def test_an_unknown_linker_is_probed_for_a_thread_flag(tmp_path):
    small_case(tmp_path / "small")
    linker = planted(tmp_path, "threads > 1")
    linkdet("run", "--linker", linker, "--fixtures", "small", cwd=tmp_path)
    report = read_report(tmp_path / "linkdet-out")
    assert report["linker"]["kind"] == "unknown"
    assert findings(report)[0]["triggers"] == ["threads"]


def test_shards_split_the_cases_evenly_and_without_overlap(tmp_path):
    for name in "abcde":
        small_case(tmp_path / "cases" / name)
    shards = []
    for index in (1, 2):
        args = ("--fixtures", "cases", "--relinks", 1, "--shard", f"{index}/2")
        assert linkdet("run", "--linker", "ld.bfd", *args, cwd=tmp_path).returncode == 0
        shards.append([case["name"] for case in read_report(tmp_path / "linkdet-out")["cases"]])
    assert shards == [["a", "c", "e"], ["b", "d"]]
