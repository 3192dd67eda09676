"""test.sh: a reduced case as a few lines of shell, which fail while the linker has the fault."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from linkdet.bundle.symptom import FOLDERS, Symptom
from linkdet.cases.spec import Spec, listed
from linkdet.conditions.base import Launch
from linkdet.conditions.directory import DEEPER
from linkdet.conditions.stale_output import HEADER_BYTES, stale_size
from linkdet.relink.stage import OTHER_HOME, OTHER_TEMPORARY
from linkdet.system.errors import CANNOT_TEST
from linkdet.system.text import one_line

SCRIPT_NAME = "test.sh"

_START = """\
#!/bin/sh
# {description}. `sh test.sh [LINKER]` exits with 1 while that is so, and 125 if it cannot tell.
ld=$(command -v "${{1:-{linker}}}") || {{ echo no such linker; exit 125; }}
ld=$(realpath -s "$ld") here=$(dirname "$0")"""
_OR_GIVE_UP = f"|| exit {CANNOT_TEST}"
_REDIRECTIONS = {"stdout": ">", "stderr": "2>"}
# Longer than this, a variable only pads the environment.
_LONGEST_VALUE = 200


@dataclass(frozen=True)
class Script:
    linker: Sequence[str]
    spec: Spec
    symptom: Symptom

    def comparing(self, reference: Launch, varied: Launch, tries: int) -> str:
        """Link once as `reference` does, then `tries` times as `varied` does."""
        spec, symptom = self.spec, self.symptom
        first = f'{self._link(reference)} && {self._look} > "$work/expected" {_OR_GIVE_UP}'
        comparison = f'{self._look} | cmp "$work/expected" -'
        if symptom.look == f"cat {symptom.file}":
            comparison = f'cmp "$work/expected" {symptom.file}'
        again = [
            # Another fault may make a link fail now and then.
            f"{self._link(varied)} || {{ ending={CANNOT_TEST}; continue; }}",
            f"{comparison} || exit 1",
        ]
        if failures := symptom.failures:
            first = f"for _ in 1 2 3 4; do {self._link(reference)} && break; done {_OR_GIVE_UP}"
            others = f"*) ending={CANNOT_TEST} ;;"
            again = [f"{self._link(varied)} || case $? in {failures}) exit 1 ;; {others} esac"]
        return self._text(
            *self._setup(varied),
            " ".join(["set --", *map(shlex.quote, self.linker[1:]), listed(spec.link)[0]]),
            first,
            f"for try in $(seq {tries}); do",
            *(f"  {line}" for line in (*self._preparations(varied), *again)),
            "done",
            'exit "${ending:-0}"',
        )

    def through_linkdet(self, other_build: str) -> str:
        """For a fault that needs more than a shell can arrange. The folder must have its record."""
        linker = '"$ld"' + "".join(shlex.quote(f" {word}") for word in self.linker[1:])
        lines = []
        if other_build:
            lines.append(f"other={shlex.quote(other_build)}")
            linker += ' --other-build "${OTHER_BUILD:-$other}"'
        return self._text(
            *lines,
            f"command -v linkdet > /dev/null || {{ echo this needs linkdet; exit {CANNOT_TEST}; }}",
            f'linkdet replay --linker {linker} -- "$here"',
        )

    def _setup(self, varied: Launch) -> Iterator[str]:
        """Copy the case, build its inputs, and enter the link's folder with its variables."""
        spec = self.spec
        yield f"work=$(mktemp -d) && trap 'rm -rf \"$work\"' EXIT {_OR_GIVE_UP}"
        yield f'cp -pR "$here/." "$work/case" && cd "$work/case" && chmod -R u+w . {_OR_GIVE_UP}'
        yield from (f"({line}) {_OR_GIVE_UP}" for line in listed(spec.compile))
        if spec.executables:
            yield shlex.join(["chmod", "+x", "--", *spec.executables])
        if spec.cwd != ".":
            yield f"cd ./{shlex.quote(spec.cwd)} {_OR_GIVE_UP}"
        variables = [f"{name}={shlex.quote(value)}" for name, value in spec.env.items()]
        if self.symptom.uses_folders or varied.other_home or varied.other_temporary:
            yield f"mkdir {FOLDERS}"
            variables.append('HOME="$work/home" TMPDIR="$work/tmp"')
        yield from (f"export {each}" for each in variables)

    def _text(self, *lines: str) -> str:
        name = shlex.quote(os.path.basename(self.linker[0]))
        start = _START.format(description=one_line(self.spec.description), linker=name)
        return "\n".join([start, *lines, ""])

    @property
    def _look(self) -> str:
        look = self.symptom.look
        return f"{{ {look}; }}" if " && " in look or " | " in look else look

    def _link(self, launch: Launch) -> str:
        env = {name: value for name, value in launch.env.items() if len(value) < _LONGEST_VALUE}
        if heap := launch.request.get("heap"):
            env["MALLOC_PERTURB_"] = str(heap)
        words = [f"{name}={shlex.quote(value)}" for name, value in env.items()]
        words += [f'{name}="{value}"' for name, value in launch.derived.items()]
        if launch.other_home:
            words.append(f'HOME="$work/{OTHER_HOME}"')
        if launch.other_temporary:
            words.append(f'TMPDIR="$work/{OTHER_TEMPORARY}"')
        if launch.pinned:
            words.append("taskset -c 0")
        if self.symptom.hangs:
            words.append(f"timeout -s KILL {self.spec.timeout}")
        words += ['"$ld" "$@"', *map(shlex.quote, launch.flags)]
        if stream := self.symptom.stream:
            words += [_REDIRECTIONS[stream], f'"$work/{stream}"']
        line, record = " ".join(words), self.symptom.record
        if record.link_status:
            # The link is meant to fail. `Symptom.look` may print its $status.
            usual = f"case $status in 0 | {record.link_status}) ;; *) (exit $status) ;; esac"
            return f"{{ {line}; status=$?; {usual}; }}"
        return line

    def _preparations(self, launch: Launch) -> list[str]:
        lines, output = [], self.symptom.file
        if launch.moved or launch.renamed:
            copy = f'"$work/$try{DEEPER if launch.renamed else ""}"'
            there = f"{copy}/{shlex.quote(self.spec.cwd)}"
            if launch.renamed:
                lines.append(f'mkdir -p "$(dirname {copy})"')
            lines.append(f'cp -pR "$work/case" {copy} && cd {there} {_OR_GIVE_UP}')
        if launch.umask != Launch.umask:
            lines.append(f"umask {launch.umask:03o}")
        if launch.input_time:
            lines.append(f'find "$work" -type f -exec touch -d @{launch.input_time} {{}} +')
        if launch.request.get("clock_shift"):
            lines.append("sleep 1")
        if output and launch.stale_has_frame:
            fill = "LC_ALL=C tr '\\0-\\376' '[\\377*]'"
            rest = f'tail -c +{HEADER_BYTES + 1} "$work/expected" | {fill}'
            lines.append(f'{{ head -c {HEADER_BYTES} "$work/expected"; {rest}; }} > {output}')
        elif output and launch.stale_is_real:
            lines.append(f'cp "$work/expected" {output}')
        elif output and (quarters := launch.stale_quarters):
            size = f'$(($(wc -c < "$work/expected") * {quarters} / 4 + {stale_size(0, quarters)}))'
            lines.append(f"head -c {size} /dev/zero | LC_ALL=C tr '\\0' '\\377' > {output}")
        elif output:
            lines.append(f"rm -f {output}")
        return lines
