"""test.sh: a reduced case as a few lines of shell, which fail while the linker has the fault."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from linkdet.conditions.base import Launch
from linkdet.system.text import one_line
from linkdet.verdict.observation import CRASH, STDERR, STDOUT

SCRIPT_NAME = "test.sh"

_START = """\
#!/bin/sh
# {description}. `sh test.sh [LINKER]` fails while that is so.
set -e
ld=$(command -v "${{1:-{linker}}}") && ld=$(realpath -s "$ld") || {{ echo no such linker; exit 2; }}
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT"""
_REDIRECTIONS = {STDOUT: ">", STDERR: "2>"}
# Longer than this, a variable only pads the environment.
_LONGEST_VALUE = 200


@dataclass(frozen=True)
class Script:
    description: str
    linker: Sequence[str]
    compile: Sequence[str]
    link: str
    env: dict[str, str]
    # A file in the case's folder, a stream, or CRASH.
    symptom: str

    def comparing(self, reference: Launch, varied: Launch, tries: int) -> str:
        """Link once as `reference` does, then `tries` times as `varied` does."""
        output = "output" if self.symptom in _REDIRECTIONS else shlex.quote(self.symptom)
        first = [self._link(reference), f"mv {output} expected"]
        again = [*_preparations(varied, output), self._link(varied), f"cmp expected {output}"]
        if self.symptom == CRASH:
            first, again = [], [*_preparations(varied, None), f"{self._link(varied)} || exit 1"]
        return self._text(
            'cp "$(dirname "$0")"/* "$work" && cd "$work" || exit',
            *self.compile,
            *(f"export {name}={shlex.quote(value)}" for name, value in self.env.items()),
            " ".join(["set --", *map(shlex.quote, self.linker[1:]), self.link]),
            *first,
            f"for try in $(seq {tries}); do",
            *(f"  {line}" for line in again),
            "done",
        )

    def through_linkdet(self, other_build: str = "") -> str:
        """For a fault that needs more than a shell can arrange."""
        linker = '"$ld"' + "".join(shlex.quote(f" {word}") for word in self.linker[1:])
        linker += ' --other-build "${OTHER_BUILD:-$other}"' * bool(other_build)
        return self._text(
            *[f"other={shlex.quote(other_build)}"] * bool(other_build),
            f'linkdet run --linker {linker} --fixtures "$(dirname "$0")" --out "$work"',
        )

    def _text(self, *lines: str) -> str:
        name = shlex.quote(os.path.basename(self.linker[0]))
        start = _START.format(description=one_line(self.description), linker=name)
        return "\n".join([start, *lines, ""])

    def _link(self, launch: Launch) -> str:
        env = {name: value for name, value in launch.env.items() if len(value) < _LONGEST_VALUE}
        if heap := launch.request.get("heap"):
            env["MALLOC_PERTURB_"] = str(heap)
        words = [f"{name}={shlex.quote(value)}" for name, value in env.items()]
        words += ['HOME="$work"'] * launch.other_home + ["taskset -c 0"] * launch.pinned
        words += ['"$ld" "$@"', *map(shlex.quote, launch.flags)]
        if redirection := _REDIRECTIONS.get(self.symptom):
            words += [redirection, "output"]
        return " ".join(words)


def _preparations(launch: Launch, output: str | None) -> list[str]:
    lines = []
    if launch.moved:
        lines.append('mkdir ".$try" && cp ./* ".$try" && cd ".$try"')
    if launch.umask != Launch.umask:
        lines.append(f"umask {launch.umask:03o}")
    if launch.input_time:
        lines.append(f"touch -d @{launch.input_time} ./*")
    if launch.request.get("clock_shift"):
        lines.append("sleep 1")
    if output and launch.stale_quarters:
        size = f"$(($(wc -c < expected) * {launch.stale_quarters} / 4 + 1))"
        lines.append(f"head -c {size} /dev/zero | LC_ALL=C tr '\\0' '\\377' > {output}")
    elif output:
        lines.append(f"rm -f {output}")
    return lines
