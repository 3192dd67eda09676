"""Which of a linker's documented options a run of the bundled suite passes to it."""

import contextlib
import gzip
import re
import shlex
import subprocess
from pathlib import Path

import tomli

from benchmarks.ties.survey import linked_once
from linkdet.cases.case import Case
from linkdet.cases.discover import discover
from linkdet.cases.fit.parts import respelled, split
from linkdet.cases.spec import listed
from linkdet.linkers.identify import Linker
from linkdet.run.linking import ENDS_A_CASE
from linkdet.run.session import Session

_REASONS = tomli.loads(Path(__file__).with_suffix(".toml").read_text())
_OPTION = re.compile(r"(?:^|, )(-z [\w-]+|--?plugin-opt=-|--?plugin-opt=[\w-]*|--?[\w()][\w-]*)")


def name_of(option: str) -> str:
    """Without its dashes and its value."""
    found = _OPTION.match(re.sub(r"^-([lLO])(?!d)\S+", r"-\1", option))
    return re.sub(r"(?<=O)\d$", "", found[1].lstrip("-")) if found else ""


def listings(linker: Linker) -> dict[tuple[str, ...], list[set[str]]]:
    """Return the options by the formats that they are for. lld has other ones for MinGW."""
    usage = _usage(linker)
    if "mingw" in linker.profile.formats and linker.kind == "lld":
        elf = [*_documented(usage), *({f"z {word}"} for word in _keywords_in_manual(linker))]
        return {("elf",): elf, ("mingw",): _documented(_usage(linker, "-m", "i386pep"))}
    return {("elf", "mingw"): _documented(usage)}


def _usage(linker: Linker, *args: str) -> str:
    command = [*linker.command, *args, "--help"]
    return subprocess.run(command, capture_output=True, text=True).stdout


def _documented(usage: str) -> list[set[str]]:
    """Return each option of --help as the set of its names."""
    usage = re.sub(r"(?m)^  --\[([\w-]+)\]([\w-]+)", r"  --\1\2\n  --\2", usage)
    options: list[set[str]] = []
    for entry in re.split(r"\n(?= {1,8}-)", usage)[1:]:
        head = re.split(r" {2,}|\n", entry.strip())[0]
        names = {found.lstrip("-") for found in _OPTION.findall(head)}
        if alias := re.search(r"(?:Alias for|Same as) (-\S+)", entry):
            names.add(name_of(alias[1]))
        for same in [each for each in options if each & names]:
            options.remove(same)
            names |= same
        if names and not re.search(r"(?i)\bignored\b( for .*compat|\W*$)", entry):
            options.append(names)
    return options


def _keywords_in_manual(linker: Linker) -> list[str]:
    """lld lists its -z keywords only there."""
    page = Path("/usr/share/man/man1", Path(linker.path).name + ".1.gz")
    if linker.kind != "lld" or not page.exists():
        return []
    section = gzip.decompress(page.read_bytes()).decode().partition(".It Fl z Ar option")[2]
    return re.findall(r"(?m)^\.It Cm ([\w-]+)", section.partition("\n.Sh")[0])


def passed(session: Session, formats: tuple[str, ...]) -> set[str]:
    """Only a link that ran counts, and only the parts of it that the linker took."""
    profile = session.linker.profile
    varied = " ".join([profile.threads, profile.serial, profile.build_id, *profile.backings])
    # The first two only stand for options that are listed too.
    names = {"z", "z KEYWORD", *map(name_of, shlex.split(varied))}
    for case in discover([])[0]:
        if case.uses_gpu or (case.spec.format or "elf") not in formats:
            continue
        if _options_of(respelled(case, profile)) - names:
            with contextlib.suppress(*ENDS_A_CASE):
                names |= _options_of(linked_once(session, case))
    return names


def _options_of(case: Case) -> set[str]:
    parts = [part for line in listed(case.spec.link) for part in split(line, case)]
    options = (p for p in parts if not case.spec.driver or p.words[0].startswith("-Wl,"))
    names = {name_of(str(part)) for part in options}
    if any(str(part).startswith(("@lto.rsp", "-flto")) for part in parts):
        names |= {"plugin", "plugin-opt", "plugin-opt=", "plugin-opt=O"}
    return names


def is_counted(linker: Linker, names: set[str]) -> bool:
    """Whether the option can change an output for some processor that the linker has."""
    machines = (reason("processors", names) or "").split()
    has_one = any(linker.processors.emulation("elf", each) is not None for each in machines)
    return not reason("inert", names) and (has_one or not machines)


def reason(kind: str, names: set[str]) -> str | None:
    """`kind` is a table of options.toml."""
    return next((why for why, text in _REASONS[kind].items() if names & set(_names(text))), None)


def _names(text: str) -> list[str]:
    return [name.replace("z,", "z ") for name in text.split()]
