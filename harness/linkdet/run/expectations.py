"""Holding a case's result against the `[[expect]]` entries of linkdet.toml."""

from linkdet.cases.case import Case
from linkdet.cases.spec import NOT_KEPT
from linkdet.config import Config
from linkdet.report.model import CaseResult


def apply_expectations(config: Config, case: Case, result: CaseResult) -> None:
    """Once skips are listed, any other is a failure: the linker may have lost a feature."""
    is_found = any(finding.level == "failure" for finding in result.findings)
    if result.status == "failed" and config.expects(result.name, "failed") and not is_found:
        result.status = "skipped"
        result.reason = f"it fails, as linkdet.toml expects: {result.reason}"
    elif is_notable_skip(result) and _is_a_new_skip(config, case, result):
        result.status = "failed"
        result.reason = (
            f"it is skipped, and linkdet.toml does not expect that: {result.reason}\n"
            "If that is intended, add it to an [[expect]] entry, or run `linkdet init --update`."
        )


def is_notable_skip(result: CaseResult) -> bool:
    """A link of the linker's own tests that could not be kept says nothing about the linker."""
    return result.status == "skipped" and not (result.reason or "").startswith(NOT_KEPT)


def _is_a_new_skip(config: Config, case: Case, result: CaseResult) -> bool:
    # Whether a GPU's tools must be installed is for --gpu to say.
    lacks_gpu_tools = case.uses_gpu and " is not installed" in (result.reason or "")
    return (
        any(entry.status == "skipped" for entry in config.expect)
        and not config.expects(result.name, "skipped")
        and not lacks_gpu_tools
    )


def outdated_expectations(config: Config, results: list[CaseResult]) -> list[str]:
    """Warnings for the cases that are listed by name, but that now run."""
    listed = {name for entry in config.expect for name in entry.cases}
    return [
        f"{result.name} is tested now; take it out of [[expect]] in linkdet.toml"
        for result in results
        if result.name in listed and result.status in ("deterministic", "divergent")
    ]
