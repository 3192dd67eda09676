"""The Action's inputs, which arrive as strings in the environment, checked and typed."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from linkdet.linkers.identify import command_words
from linkdet.system.errors import LinkdetError

# Not the runner's own INPUT_: composite steps never get those, though some emulators set them.
PREFIX = "LINKDET_INPUT_"

# Inputs that become the option of the same name: of both `run` and `hunt`, and of `run` alone.
_SHARED_OPTIONS = ("linker", "baseline", "config", "seed", "budget", "jobs", "vary")
_RUN_OPTIONS = ("relinks", "deadline", "shard", "gpu", "sanitize", "suppressions", "diff")
SINGLE_OPTIONS = (*_SHARED_OPTIONS, *_RUN_OPTIONS)
REPEATED_OPTIONS = ("fixtures", "only")
# Each line is an --other-build, in every mode.
OTHER_BUILDS = "other-builds"
FLAG_OPTIONS = ("bundled", "quiet", "verbose", "require-reach")
RUN_ONLY = (*_RUN_OPTIONS, *REPEATED_OPTIONS, *FLAG_OPTIONS, "tests", "gpus")
# The options that name a program to start, and those that name files to read.
COMMAND_OPTIONS = ("linker", "baseline")
FILE_OPTIONS = ("config", "suppressions", "fixtures", "diff")
_PATH_INPUTS = (*COMMAND_OPTIONS, *FILE_OPTIONS, OTHER_BUILDS, "mounts", "out", "reports")


def variable(name: str) -> str:
    return PREFIX + name.upper().replace("-", "_")


@dataclass(frozen=True)
class Inputs:
    environment: Mapping[str, str]

    def script(self, name: str) -> str:
        """The input as it was written, with its indentation."""
        if variable("mode") not in self.environment:
            raise LinkdetError(f"{variable('mode')} is not set; action.yml starts this step")
        return self.environment.get(variable(name), "").replace("\r\n", "\n")

    def lines(self, name: str) -> list[str]:
        lines = [line.strip() for line in self.script(name).splitlines()]
        # No shell comes between a workflow and its inputs, so nothing else expands `~`.
        return [os.path.expanduser(x) if name in _PATH_INPUTS else x for x in lines if x]

    def text(self, name: str) -> str:
        return "\n".join(self.lines(name))

    def command(self, name: str) -> list[str]:
        return command_words(self.text(name))

    def replacing(self, name: str, value: str) -> "Inputs":
        return Inputs({**self.environment, variable(name): value})

    def matching(self, name: str, pattern: str, expected: str) -> str:
        value = self.text(name)
        if not re.fullmatch(pattern, value, re.ASCII):
            raise LinkdetError(f"input `{name}` must be {expected}, not {value!r}")
        return value

    def flag(self, name: str) -> bool:
        if variable(name) not in self.environment:
            return False
        return self.matching(name, "(?i)true|false", "true or false").lower() == "true"

    def variables(self) -> dict[str, str]:
        found = {}
        for number, line in enumerate(self.lines("env"), 1):
            if not (pair := re.fullmatch(r"(\w+)=(.*)", line, re.ASCII)):
                raise LinkdetError(f"input `env`: line {number} must be NAME=value")
            found[pair[1]] = pair[2]
        return found

    def mode(self) -> str:
        # The `if:` lines of action.yml ignore case too.
        return self.matching(
            "mode", "(?i)all|run|publish|hunt", "all, run, publish or hunt"
        ).lower()

    def run_arguments(self, out: os.PathLike[str]) -> list[str]:
        values = {name: self.text(name) for name in SINGLE_OPTIONS}
        if not values["linker"]:
            raise LinkdetError("input `linker` is required, unless `mode` is publish")
        command = "hunt" if self.mode() == "hunt" else "run"
        if command == "hunt" and not values["budget"]:
            raise LinkdetError("`mode: hunt` needs the input `budget`, such as 30m")
        if values["shard"] not in ("", "1/1") and self.mode() != "run":
            raise LinkdetError("input `shard` needs `mode: run`, and a later `mode: publish` job")
        # Some engines ignore a request for GPUs, and the run steps would quietly be skipped.
        if self.text("gpus") and not values["gpu"]:
            values["gpu"] = "require"
        pairs = [*values.items(), ("out", os.fspath(out))]
        pairs += [(name, line) for name in REPEATED_OPTIONS for line in self.lines(name)]
        pairs += [("other-build", line) for line in self.lines(OTHER_BUILDS)]
        # With `=`, a value that starts with a dash stays a value.
        options = [f"--{name}={value}" for name, value in pairs if value]
        return [command, *options, *(f"--{name}" for name in FLAG_OPTIONS if self.flag(name))]
