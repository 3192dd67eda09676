"""`replay`, repro.sh and a reduced test.sh give one answer, for each level and kind."""

import os
import subprocess

import pytest

from planting import SPEC, check, findings, scripted
from support import linkdet, need

WITH_TZ = '[ -z "$TZ" ] || '
IN_A_FOLDER = 'compile = "mkdir sub; as a.s -o sub/a.o"\nlink = "sub/a.o -o out"\n'
MEANT_TO_FAIL = SPEC.replace("-o out", "--require-defined=lost -o out") + "link_fails = true\n"
EACH_TIME = "link || exit; echo $$ | cksum | cut -c 1-6 >> out; "
HEADER = "printf x | dd of=out bs=1 seek=9 conv=notrunc status=none"


def answers(folder, fault, cure="link", spec=SPEC, key=""):
    """The statuses with the faulty linker and with the cured one, and what `reduce` printed."""
    linkers = scripted(folder, fault), scripted(folder, cure, "cured-ld")
    # The other conditions would only make repro.sh build its helper.
    only = "--vary=-cpus,-schedule,-stale-output,-heap,-machine,+environment,-libraries,-build-id"
    found = findings(check(folder, linkers[0], "--relinks", 8, only, spec=spec)[1])
    (finding,) = (each for each in found if key in each["key"])
    bundle, test = folder / "linkdet-out" / finding["bundle"], folder / "test"
    reduced = linkdet("reduce", bundle, "--out", test)
    assert reduced.returncode == 0, reduced.stderr
    env = {**os.environ, "PATH": f"{os.path.dirname(need('linkdet'))}:{os.environ['PATH']}"}
    env.pop("TZ", None)

    def statuses(linker):
        scripts = [bundle / "repro.sh", linker, "8"], [test / "test.sh", linker]
        return {
            linkdet("replay", bundle, "--linker", linker, "--relinks", 8).returncode,
            *(subprocess.run(["sh", *words], env=env).returncode for words in scripts),
        }

    return [*map(statuses, linkers)], reduced.stdout


@pytest.mark.parametrize(
    ("fault", "spec"),
    [
        (f"link || exit; {WITH_TZ}chmod -x out", SPEC),
        (f"link; status=$?; {WITH_TZ}echo odd >&2; exit $status", MEANT_TO_FAIL),
        ("link || exit; [ ! -d sub ] || echo $((call % 8 < 3)) >> out", IN_A_FOLDER),
    ],
    ids=["run bit", "message of a link that fails", "by chance, in folders"],
)
def test_they_agree_without_linkdet(tmp_path, fault, spec):
    statuses, printed = answers(tmp_path, fault, spec=spec)
    assert (statuses, "runs linkdet" in printed) == ([{1}, {0}], False)


def test_a_linker_that_only_fails_does_not_show_a_crash(tmp_path):
    assert answers(tmp_path, f"{WITH_TZ}exit 1; link", "exit 1")[0] == [{1}, {125}]


def test_a_warning_that_needs_linkdet_fails_its_test(tmp_path):
    statuses, printed = answers(tmp_path, 'link || exit; echo "year $(date +%Y)" >&2')
    assert (statuses, "runs linkdet" in printed) == ([{1}, {0}], True)


def test_another_fault_in_the_same_file_is_not_taken_for_it(tmp_path):
    statuses, printed = answers(
        tmp_path, EACH_TIME + WITH_TZ + HEADER, EACH_TIME + ":", key="ELF-header"
    )
    assert (statuses, "also has the fault" in printed) == ([{1}, {0}], True)
