"""The GitHub workflow that `init` writes: it builds the linker, and runs the Action on it."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

WORKFLOW_PATH = Path(".github/workflows/linkdet.yml")
DEFAULT_ACTION = "org/linkdet-action@v1"

_START = """\
name: Determinism
on: [push, pull_request]
permissions:
  contents: read
  checks: write
jobs:
  determinism:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false
"""


def workflow_text(action: str, steps: Sequence[str], inputs: Mapping[str, Sequence[str]]) -> str:
    """`inputs` has the lines of each of the Action's inputs."""
    lines = [f"- run: {_scalar(step)}" for step in steps]
    lines = lines or ["# Add the steps that build or install the linker here."]
    lines += [f"- uses: {_scalar(action)}", "  with:"]
    for name, values in inputs.items():
        if values[1:] and all(map(_is_one_line, values)):
            lines += [f"    {name}: |", *(f"      {_inert(value)}" for value in values)]
        elif values:
            text = "\n".join(values)
            lines.append(f"    {name}: {_scalar(text)}")
    return _START + "".join(f"      {line}\n" for line in lines)


def in_repository(path: str | Path) -> str:
    """Spell a path from the repository's root, which is the current folder."""
    whole = Path(os.path.abspath(path))
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else path)


def build_steps(linker: Path) -> list[str]:
    """The commands that build `linker`, by what lies around it. Empty if that cannot be told."""
    linker = Path(in_repository(linker))
    if linker.is_absolute() or ".." in linker.parts:
        return []
    for folder in linker.parents:
        name = shlex.quote(str(folder))
        if (folder / "CMakeCache.txt").is_file():
            cache = (folder / "CMakeCache.txt").read_text(errors="replace")
            return [_cmake_line(name, cache), f'cmake --build {name} --parallel "$(nproc)"']
        if (folder / "meson-info").is_dir():
            return ["pipx install meson", f"meson setup {name}", f"meson compile -C {name}"]
    if Path("Cargo.toml").is_file() and linker.parts[0] == "target":
        profile = {"debug": "", "release": " --release"}.get(linker.parent.name)
        flag = f" --profile {shlex.quote(linker.parent.name)}" if profile is None else profile
        return [f"cargo build{flag}" + " --locked" * Path("Cargo.lock").is_file()]
    if Path("build.zig").is_file():
        return ["zig build"]
    return ['make -j "$(nproc)"'] if Path("Makefile").is_file() else []


def _cmake_line(folder: str, cache: str) -> str:
    settings = dict(re.findall(r"^(\w+):\w+=(.+)$", cache, re.MULTILINE))
    source = shlex.quote(in_repository(settings.get("CMAKE_HOME_DIRECTORY", ".")))
    kept = [name for name in ("CMAKE_BUILD_TYPE", "LLVM_ENABLE_PROJECTS") if name in settings]
    options = [shlex.quote(f"-D{name}={settings[name]}") for name in kept]
    return " ".join(["cmake", "-S", source, "-B", folder, *options])


def _is_one_line(text: str) -> bool:
    return text.isprintable() and text == text.strip()


def _inert(text: str) -> str:
    """GitHub evaluates ${{ }} in any value."""
    return text.replace("${{", "${{ '${{' }}")


def _scalar(text: str) -> str:
    """Plain where YAML is sure to read it as this text. Otherwise as JSON, which YAML includes."""
    is_plain = re.fullmatch(r'[A-Za-z./][\w./@=+,$()" *-]*(?<! )', text, re.ASCII)
    is_keyword = re.fullmatch(r"(?i)true|false|null|yes|no|on|off|y|n|\.\w+", text)
    return text if is_plain and not is_keyword else json.dumps(_inert(text), ensure_ascii=False)
