"""The plan for the many links of a linker's own tests."""

from capture.capturing import shell
from planting import PROFILE, SOURCE, planted
from support import linkdet, read_report, write_files

MANY = 50


def test_a_twin_is_checked_once_and_the_report_says_so(tmp_path):
    linker = planted(tmp_path, 'threads > 1 && !access("rare.o", F_OK)')
    shell("as a.s -o a.o", write_files(tmp_path, {"a.s": SOURCE, "linkdet.toml": PROFILE}))
    script = f"""for n in $(seq {MANY}); do {linker} a.o -o out$n; done
        mkdir b; cp a.o b; {linker} b/a.o -o twin; cp a.o rare.o; {linker} rare.o -o rare"""
    done = linkdet(
        "run", "--linker", linker, "--vary=-schedule", "--", "sh", "-c", script, cwd=tmp_path
    )
    cases = {case["name"]: case for case in read_report(tmp_path / "linkdet-out")["cases"]}
    assert (done.returncode, len(cases)) == (1, MANY + 2)
    assert [name for name, case in cases.items() if case["status"] != "deterministic"] == ["rare"]
    assert cases["twin"]["notes"] == cases["out9"]["notes"] != []
    assert "checked once" in " ".join(cases["twin"]["coverage"]["caps"])
