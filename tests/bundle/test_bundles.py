"""A finding can be shown again, with or without linkdet, and made smaller."""

import shutil
import subprocess

import pytest

from planting import SPEC, check, findings, planted
from support import linkdet, read_report


def bundle_of(folder, linker, **options):
    """Return the bundle, moved away from everything that made it."""
    (finding,) = findings(check(folder, linker, **options)[1])
    shutil.rmtree(folder / "small")
    (folder / "linkdet.toml").unlink()
    return (folder / "linkdet-out" / finding["bundle"]).rename(folder / "sent by mail")


@pytest.mark.parametrize(
    ("fault", "flags"),
    [
        ("threads > 1 && every(4)", []),
        ("had_output", []),
        ("unset_memory()", []),
        ("loses_race()", ["-static"]),
        ("mapped && (abort(), 0)", []),
    ],
)
def test_replay_and_the_script_show_it_until_it_is_fixed(tmp_path, fault, flags):
    bundle = bundle_of(tmp_path, planted(tmp_path, fault, *flags))
    fixed = planted(tmp_path, "0", *flags, name="fixed-ld")
    assert linkdet("replay", bundle).returncode == 1
    assert linkdet("replay", bundle, "--linker", fixed).returncode == 0
    script = ["sh", bundle / "repro.sh"]
    assert "linkdet " not in (bundle / "repro.sh").read_text()
    assert subprocess.run(script).returncode == 1
    assert subprocess.run([*script, fixed]).returncode == 0


def test_a_linker_that_cannot_be_tested_is_skipped_by_git_bisect(tmp_path):
    bundle = bundle_of(tmp_path, planted(tmp_path, "mapped"))
    assert linkdet("replay", bundle, "--linker", "false").returncode == 125
    assert linkdet("replay", bundle, "--linker", "ld.bfd").returncode == 125
    assert subprocess.run(["sh", bundle / "repro.sh", shutil.which("false")]).returncode == 125
    (bundle / "finding.json").write_text("{")
    assert linkdet("replay", bundle).returncode == 2


def test_bundles_stay_within_their_limit(tmp_path):
    done, report = check(tmp_path, planted(tmp_path, "mapped"), config="bundle_limit_mib = 0\n")
    assert (done.returncode, findings(report)[0]["bundle"]) == (1, None)
    assert "bundle_limit_mib" in done.stdout


def test_reduce_keeps_only_what_a_rare_fault_needs(tmp_path):
    fillers = "for n in $(seq 12); do echo .long $n | as -o $n.o; done; ar rc all.a a.o [1-9].o"
    spec = SPEC.replace('a.o"', f'a.o; {fillers}"').replace(
        '"a.o -o', '"10.o -z now --whole-archive all.a --no-whole-archive 11.o --sort-common -o'
    )
    linker = planted(tmp_path, "threads > 1 && every(3)")
    bundle = bundle_of(tmp_path, linker, spec=spec)
    done = linkdet("reduce", bundle, "--out", tmp_path / "regression")
    assert done.returncode == 0
    assert "from     3 inputs, 10 archive members" in done.stdout
    assert "to       1 input, 1 archive member" in done.stdout
    assert "--sort-common" not in (tmp_path / "regression/test.toml").read_text()
    shutil.rmtree(bundle)
    assert linkdet("run", "--linker", linker, "--fixtures", "regression", cwd=tmp_path).returncode
    assert findings(read_report(tmp_path / "linkdet-out"))[0]["cause"]["symbol"] == "slot"
