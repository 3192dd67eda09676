"""The GitHub workflow that `init` writes: it builds the linker and its base, and checks."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from linkdet.init.builds import Build

WORKFLOW_PATH = Path(".github/workflows/linkdet.yml")
DEFAULT_ACTION = "org/linkdet-action@v1"


def workflow_text(
    action: str,
    linker: Sequence[str],
    build: Build | None,
    inputs: Mapping[str, Sequence[str]],
    branches: Sequence[str] = ("main",),
) -> str:
    """`linker` has the words of a command, and `inputs` the lines of the Action's other inputs."""
    import jinja2

    # GitHub's expressions have Jinja's usual brackets.
    templates = jinja2.Environment(
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: str(value).rstrip("\n"),
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"scalar": _scalar, "lines": _lines, "inert": _inert}
    text = templates.from_string(Path(__file__).with_name("workflow.yml.jinja").read_text())
    product = os.path.normpath(f"base/{build.product}") if build else ""
    return text.render(
        action=action,
        linker=_command(linker),
        build=build,
        inputs={name: values for name, values in inputs.items() if values},
        branches=branches,
        submodules=Path(".gitmodules").is_file(),
        workflow=WORKFLOW_PATH,
        cached=_scalar(product, "${{ runner.temp }}/"),
        baseline=_baseline(linker),
    )


def default_branches() -> list[str]:
    """The default branch of `origin`; else the usual ones that exist; else the current one."""

    def git(*arguments: str) -> list[str]:
        try:
            done = subprocess.run(["git", *arguments], capture_output=True)
        except OSError:
            return []
        return os.fsdecode(done.stdout).split()

    return (
        git("for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/origin/HEAD")
        or git("branch", "--format=%(refname:short)", "--list", "main", "master")
        or git("branch", "--show-current")
        or ["main"]
    )


def _baseline(linker: Sequence[str]) -> str:
    """The input `baseline`: the linker's command, with the base's copy of each of its files."""
    words = []
    for at, word in enumerate(linker):
        is_file = not at or (not os.path.isabs(word) and os.path.isfile(word))
        text = word.replace("{", "{{").replace("}", "}}")
        words.append(os.path.normpath(f"{{0}}/base/{text}") if is_file else text)
    pattern = _command(words).replace("'", "''")
    return _scalar("", f"${{{{ env.HAS_BASE && format('{pattern}', runner.temp) || '' }}}}")


def _command(words: Sequence[str]) -> str:
    return shlex.join(words) if words[1:] else words[0]


def _lines(values: Sequence[str], indent: int) -> str:
    if values[1:] and all(map(_is_one_line, values)):
        return "|" + "".join(f"\n{'':{indent}}{_inert(value)}" for value in values)
    return _scalar("\n".join(values))


def _is_one_line(text: str) -> bool:
    return text.isprintable() and text == text.strip()


def _inert(text: str) -> str:
    """Escape `${{`, which GitHub evaluates in any value."""
    return text.replace("${{", "${{ '${{' }}")


def _scalar(text: str, expression: str = "") -> str:
    """A YAML scalar: plain where YAML is sure to read it as this text, and otherwise as JSON.

    `expression` goes in front, and is left for GitHub to evaluate.
    """
    whole = expression + _inert(text)
    is_plain = re.fullmatch(r"""[A-Za-z./$][\w./@=+,$(){}"'&| *-]*(?<! )""", whole, re.ASCII)
    is_keyword = re.fullmatch(r"(?i)true|false|null|yes|no|on|off|y|n|\.\w+", whole)
    return whole if is_plain and not is_keyword else json.dumps(whole, ensure_ascii=False)
