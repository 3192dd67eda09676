"""Holding a case's result against the `[[expect]]` entries of linkdet.toml."""

from linkdet.cases.case import Case
from linkdet.cases.spec import NOT_KEPT
from linkdet.config import Config
from linkdet.report.model import CaseResult
from linkdet.system.text import matches

_TESTED = ("deterministic", "divergent")
_ADVICE = "If that is intended, add it to an [[expect]] entry, or run `linkdet init --update`."


def apply_expectations(config: Config, case: Case, result: CaseResult) -> None:
    """Once skips are listed, any other is a failure: the linker may have lost a feature."""
    is_found = any(finding.level == "failure" for finding in result.findings)
    if result.status == "failed" and config.expects(result.name, "failed") and not is_found:
        result.status = "skipped"
        result.reason = f"it fails, as linkdet.toml expects: {result.reason}"
    elif loss := _unexpected_loss(config, case, result):
        result.status, result.reason = "failed", f"{loss}\n{_ADVICE}"


def _unexpected_loss(config: Config, case: Case, result: CaseResult) -> str | None:
    lists_skips = any(entry.status == "skipped" for entry in config.expect)
    if not lists_skips or config.expects(result.name, "skipped"):
        return None
    # Whether a GPU's tools must be installed is for --gpu to say.
    lacks_gpu_tools = case.uses_gpu and " is not installed" in (result.reason or "")
    if is_notable_skip(result) and not lacks_gpu_tools:
        return f"it is skipped, and linkdet.toml does not expect that: {result.reason}"
    if result.status in _TESTED and (parts := unexpected_parts(config, result)):
        return f"the linker rejects {', '.join(parts)}, and linkdet.toml does not expect that"
    return None


def unexpected_parts(config: Config, result: CaseResult) -> list[str]:
    """What was left out of the case's links, and no entry lists."""
    entries = [entry for entry in config.expect if entry.covers(result.name, "partial")]
    return [
        part
        for part in (result.coverage.left_out if result.coverage else [])
        if not any(matches(part, pattern) for entry in entries for pattern in entry.left_out)
    ]


def is_notable_skip(result: CaseResult) -> bool:
    """A link of the linker's own tests that could not be kept says nothing about the linker."""
    return result.status == "skipped" and not (result.reason or "").startswith(NOT_KEPT)


def outdated_expectations(config: Config, results: list[CaseResult]) -> list[str]:
    """Warnings for the cases that are listed by name, but that now run."""
    listed = {name for entry in config.expect if entry.status != "partial" for name in entry.cases}
    return [
        f"{result.name} is tested now; take it out of [[expect]] in linkdet.toml"
        for result in results
        if result.name in listed and result.status in _TESTED
    ]
