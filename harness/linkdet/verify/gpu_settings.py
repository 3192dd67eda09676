"""`--gpu`, `--sanitize`, `--suppressions` and `CCCL_TEST_MODE`, checked before any case runs."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from linkdet.cases.gpu_spec import SanitizerTool, SkipRule
from linkdet.system.errors import LinkdetError

MODES = ("auto", "require", "off")
TOOLS: tuple[str, ...] = get_args(SanitizerTool)


@dataclass(frozen=True)
class GpuSettings:
    mode: str
    tools: tuple[str, ...]
    suppressions: Path | None
    skip_rules: list[SkipRule]


def gpu_settings(
    mode: str, sanitize: str | None, suppressions: Path | None, skip_rules: list[SkipRule]
) -> GpuSettings:
    if mode not in MODES:
        raise LinkdetError(f"--gpu takes {', '.join(MODES)}, not {mode!r}")
    tools = _tools_of_cccl_mode() if sanitize is None else _tools_of_option(sanitize)
    if suppressions:
        from linkdet.verify.cuda.suppressions import check_suppressions

        check_suppressions(suppressions)
    if mode == "require":
        from linkdet.verify.cuda import device

        if isinstance(problem := device.find_gpu(), str):
            raise LinkdetError(f"--gpu require, but there is no GPU: {problem}; {device.ADVICE}")
    return GpuSettings(mode, tools, suppressions and suppressions.resolve(), skip_rules)


def _tools_of_option(text: str) -> tuple[str, ...]:
    names = [name.strip() for name in text.split(",")]
    if names in ([""], ["none"]):
        return ()
    if names == ["all"]:
        return TOOLS
    for name in names:
        if name not in TOOLS:
            raise LinkdetError(
                f"--sanitize: {name!r} is not a tool; name any of {', '.join(TOOLS)}, "
                "or say all or none"
            )
    return tuple(dict.fromkeys(names))


def _tools_of_cccl_mode() -> tuple[str, ...]:
    modes = {"none": (), **{f"compute-sanitizer-{tool}": (tool,) for tool in TOOLS}}
    mode = os.environ.get("CCCL_TEST_MODE") or "none"
    if mode not in modes:
        raise LinkdetError(f"CCCL_TEST_MODE is {mode!r}; use one of {', '.join(modes)}")
    return modes[mode]
