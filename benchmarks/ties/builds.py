"""Scratch builds of wild, qld and mold with a shim at each site. They are not optimised."""

import os
import re
import shutil
import subprocess
import zlib
from dataclasses import dataclass
from pathlib import Path

from benchmarks.ties.rewrite import Site, rewritten

_HERE = Path(__file__).parent
_MARKER = b"TIES-SETTING="
_SETTING_SIZE = 512

# Only the linker's own crates get the shim.
_RUSTC = """#!/bin/sh
case $CARGO_PKG_NAME:$CARGO_CRATE_NAME in *:build_script_build) ;; qld:* | *wild*:*)
  exec "$@" -Copt-level=0 -Cdebug-assertions=off -Cdebuginfo=0 --cap-lints=allow \\
    -L '{0}' --extern 'ties={0}/libties.rlib'
esac
exec "$@"
"""

# mold's build compiles each file for each of 19 processors. This takes one unit for each of two.
_MOLD_TARGETS = {"X86_64": "arch-x86-64", "ARM64LE": "arch-arm64"}
_MOLD_ONCE = re.compile(r"lib/.*|src/(config|elf)\.cc")
_MOLD_CONFIG = """#define MOLD_VERSION "2.37.1"
#define MOLD_LIBDIR "/usr/lib"
#define HAVE_MADVISE 1
#define HAVE_UNAME 1
"""
_MOLD_C = (
    "rust-demangle/rust-demangle.c",
    *(f"blake3/c/blake3{part}.c" for part in ("", "_dispatch", "_portable")),
)


@dataclass
class Build:
    name: str
    program: Path
    sites: list[Site]

    def with_setting(self, setting: str, folder: Path) -> Path:
        """Return a copy that holds the setting, since linkdet gives a linker no variables."""
        before, marker, after = self.program.read_bytes().partition(_MARKER + bytes(64))
        room = _SETTING_SIZE - len(_MARKER)
        folder.mkdir(exist_ok=True)
        copy = folder / self.name
        copy.unlink(missing_ok=True)
        rest = (marker + after)[_SETTING_SIZE:]
        copy.write_bytes(before + _MARKER + setting.encode().ljust(room, b"\0") + rest)
        copy.chmod(0o755)
        return copy


def _run(*argv: object, cwd: Path, **env: str) -> None:
    subprocess.run([str(word) for word in argv], cwd=cwd, env={**os.environ, **env}, check=True)


def _write(path: Path, text: str) -> bool:
    """Leave a file alone that has this text, so that nothing is built again."""
    if is_new := not path.exists() or path.read_text() != text:
        path.write_text(text)
    return is_new


def _instrumented(original: Path, copy: Path, part: str) -> list[Site]:
    if not copy.exists():
        shutil.copytree(original, copy)
    sources = rewritten(original / part)
    # cargo does not know of the shim, so its digest must be in what cargo watches.
    stamp = f"// {zlib.crc32((_HERE / 'shim.rs').read_bytes())}\n"
    for path, source in sources.items():
        _write(copy / path.relative_to(original), source.text + stamp)
    return [site for source in sources.values() for site in source.sites]


def _crate(name: str) -> Path:
    cargo = Path(os.environ.get("CARGO_HOME", "~/.cargo")).expanduser()
    if found := next(cargo.glob(f"registry/src/*/{name}"), None):
        return found
    raise SystemExit(f"cargo has not unpacked {name}; install that linker first")


def _cargo(folder: Path, name: str, *options: str) -> Path:
    if _write(folder / "shim.rs", (_HERE / "shim.rs").read_text()):
        command = "rustc", "--edition=2024", "--crate-type=rlib", "--crate-name=ties", "-O"
        _run(*command, "shim.rs", cwd=folder, RUSTC_BOOTSTRAP="1")
    _write(wrapper := folder / "rustc.sh", _RUSTC.format(folder))
    wrapper.chmod(0o755)
    command = "cargo", "build", "--quiet", "--release", "--config=profile.release.lto='off'"
    _run(*command, *options, cwd=folder / name, RUSTC_WRAPPER=str(wrapper))
    return folder / name / "target/release" / name


def qld(folder: Path) -> Build:
    sites = _instrumented(_crate("qld-0.1.1"), folder / "qld", "src")
    return Build("qld", _cargo(folder, "qld"), sites)


def wild(folder: Path) -> Build:
    _instrumented(_crate("wild-linker-0.10.0"), folder / "wild", "src")
    sites = _instrumented(_crate("libwild-0.10.0"), folder / "wild/libwild", "src")
    patch = "--config=patch.crates-io.libwild.path='libwild'"
    return Build("wild", _cargo(folder, "wild", patch), sites)


def mold(folder: Path) -> Build:
    if not (original := os.environ.get("MOLD_SOURCE")):
        raise SystemExit("set MOLD_SOURCE to Debian's source of mold 2.37.1, unpacked")
    copy = folder / "mold"
    sites = _instrumented(Path(original), copy, "")
    if not (copy / "mold").exists():
        _compile_mold(copy)
    return Build("mold", copy / "mold", sites)


def _compile_mold(copy: Path) -> None:
    (copy / "config.h").write_text(_MOLD_CONFIG)
    passes = copy / "src/passes.cc"
    others = rf"return mold_main<(?!{'|'.join(_MOLD_TARGETS)}).*"
    passes.write_text(re.sub(others, 'Fatal(ctx) << "unknown -m argument";', passes.read_text()))
    files = [str(path.relative_to(copy)) for path in sorted(copy.glob("[ls][ir][bc]/*.cc"))]
    files = [name for name in files if not re.search("win32|arch-", name)]
    once = [name for name in files if _MOLD_ONCE.fullmatch(name)]
    units = {"once": (once, "namespace mold { std::string mold_git_hash; }")}
    for target, own in _MOLD_TARGETS.items():
        defines = f"#define MOLD_{target} 1\n#define MOLD_TARGET {target}"
        units[target] = [f"src/{own}.cc", *(name for name in files if name not in once)], defines
    folders = ("", "/blake3/c", "/zstd/lib")
    includes = ["-I.", *(f"-Ithird-party{each}" for each in folders)]
    for unit, (names, start) in units.items():
        lines = [f'#include "{_HERE}/shim.h"', start, *(f'#include "{name}"' for name in names)]
        if _write(copy / f"{unit}.cc", "\n".join(lines)) or not (copy / f"{unit}.o").exists():
            _run("g++", "-std=c++20", "-w", "-DNDEBUG", *includes, "-c", f"{unit}.cc", cwd=copy)
    portable = [f"-DBLAKE3_NO_{each}" for each in ("SSE2", "SSE41", "AVX2", "AVX512")]
    in_c = [f"third-party/{name}" for name in _MOLD_C]
    libraries = "-lstdc++", "-lm", "-lz", "-l:libzstd.so.1", "-ltbb"
    objects = [f"{unit}.o" for unit in units]
    _run("gcc", "-O1", *portable, *in_c, *objects, *libraries, "-o", "mold", cwd=copy)


BUILDERS = {"wild": wild, "qld": qld, "mold": mold}
