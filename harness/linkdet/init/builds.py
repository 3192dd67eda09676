"""The commands that build the linker with line tables in CI, guessed from its build tree."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

_JOBS = '"$(nproc)"'
_KEPT_SETTINGS = ("CMAKE_BUILD_TYPE", "LLVM_ENABLE_PROJECTS")


@dataclass(frozen=True)
class Build:
    commands: list[str]
    # The file or folder that holds all that the linker needs to run.
    product: str
    # Steps, in YAML, that install what the runner lacks.
    tools: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    # Whether `product` is a folder.
    is_tree: bool = True


def in_repository(path: str | Path) -> str:
    """Spell a path from the repository's root, which is the current folder."""
    whole = Path(os.path.abspath(path))
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else path)


def find_build(linker: Path) -> Build | None:
    linker = Path(in_repository(linker))
    if linker.is_absolute() or ".." in linker.parts:
        return None
    for folder in linker.parents:
        name = shlex.quote(str(folder))
        if (folder / "CMakeCache.txt").is_file():
            return _cmake(folder)
        if (folder / "meson-info").is_dir():
            commands = [f"meson setup {name} -Ddebug=true", f"meson compile -C {name}"]
            return Build(commands, str(folder), ["run: pipx install meson ninja"])
    if Path("Cargo.toml").is_file() and linker.parts[0] == "target":
        return _cargo(linker)
    if Path("build.zig").is_file():
        return Build(["zig build"], linker.parts[0], ["uses: mlugg/setup-zig@v2"])
    if Path("Makefile").is_file():
        # CFLAGS on the command line would replace the Makefile's own.
        make = f'make -j {_JOBS} CC="cc -g1" CXX="c++ -g1"'
        return Build(["./configure", make] if Path("config.status").is_file() else [make], ".")
    return None


def _cargo(linker: Path) -> Build:
    profile = "dev" if linker.parent.name == "debug" else linker.parent.name
    words, tools = ["cargo", "build"], []
    words += {"dev": [], "release": ["--release"]}.get(profile, ["--profile", profile])
    if len(linker.parts) == 4 and re.fullmatch(r"\w+(-\w+){2,3}", triple := linker.parts[1]):
        words, tools = [*words, "--target", triple], [f"run: rustup target add {triple}"]
    if Path("Cargo.lock").is_file():
        words.append("--locked")
    prefix = "CARGO_PROFILE_" + re.sub(r"\W", "_", profile.upper(), flags=re.ASCII)
    env = {f"{prefix}_DEBUG": "line-tables-only", f"{prefix}_STRIP": "none"}
    commands = [shlex.join(words)]
    if linker.is_symlink():
        # Cargo makes no symlinks, such as ld.wild for wild.
        commands.append(shlex.join(["cp", in_repository(linker.resolve()), str(linker)]))
    return Build(commands, str(linker), tools, env, is_tree=False)


def _cmake(folder: Path) -> Build:
    cache = (folder / "CMakeCache.txt").read_text(errors="replace")
    settings = dict(re.findall(r"^(\w+):\w+=(.+)$", cache, re.MULTILINE))
    source = in_repository(settings.get("CMAKE_HOME_DIRECTORY", "."))
    options = [f"-D{name}={settings[name]}" for name in _KEPT_SETTINGS if name in settings]
    options += [f"-DCMAKE_{language}_FLAGS=-g1" for language in ("C", "CXX")]
    configure = shlex.join(["cmake", "-S", source, "-B", str(folder), *options])
    build = shlex.join(["cmake", "--build", str(folder)])
    return Build([configure, f"{build} --parallel {_JOBS}"], str(folder))
