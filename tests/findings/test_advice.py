"""Advice is given only where it has worked, and trying it decides nothing else."""

import pytest

from planting import SPEC, check, findings, scripted

DATED = "link || exit; date {} +%Y >> out"
UNSTEADY = 'link || exit; echo "${SOURCE_DATE_EPOCH:+$call}$(date +%Y)" >> out'


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (DATED.format("${SOURCE_DATE_EPOCH:+-d @$SOURCE_DATE_EPOCH}"), "set SOURCE_DATE_EPOCH=1"),
        (DATED.format(""), None),
        ('[ -z "$SOURCE_DATE_EPOCH" ] || exit 1; ' + DATED.format(""), None),
        ('[ -z "$SOURCE_DATE_EPOCH" ] || exit 0; ' + DATED.format(""), None),
        (UNSTEADY, None),
    ],
    ids=["taken", "ignored", "refused", "writes nothing", "brings another fault"],
)
def test_a_variable_is_advised_only_if_it_ends_the_fault(tmp_path, body, advice):
    linker = scripted(tmp_path, body)
    report = check(tmp_path, linker, "--relinks", 6)[1]
    (case,), (finding,) = report["cases"], findings(report)
    assert (case["status"], finding["triggers"]) == ("divergent", ["clock"])
    assert finding["advice"] == advice


def test_a_flag_is_not_blamed_for_a_fault_that_stays_without_it(tmp_path):
    spec = SPEC.replace("-o out", "--build-id=uuid -o out")
    linker = scripted(tmp_path, "link || exit; printf %08d $call >> out")
    found = findings(check(tmp_path, linker, "--relinks", 4, spec=spec)[1])
    assert found and not any(each["advice"] for each in found)
