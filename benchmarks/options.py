"""Which of a linker's documented options a run of the bundled suite passes to it."""

import gzip
import re
import shlex
import subprocess
from pathlib import Path

import tomli

from linkdet.cases.discover import discover
from linkdet.cases.fit.parts import respelled, split
from linkdet.cases.spec import listed
from linkdet.linkers.identify import Linker
from linkdet.report.model import Report

_REASONS = tomli.loads(Path(__file__).with_suffix(".toml").read_text())
_OPTION = re.compile(r"(?:^|, )(-z [\w-]+|--?plugin-opt=-|--?plugin-opt=[\w-]*|--?[\w()][\w-]*)")


def name_of(option: str) -> str:
    """Without its dashes and its value."""
    found = _OPTION.match(re.sub(r"^-([lLO])(?!d)\S+", r"-\1", option))
    return re.sub(r"(?<=O)\d$", "", found[1].lstrip("-")) if found else ""


def documented(linker: Linker) -> list[set[str]]:
    """Return each option of --help as the set of its names."""
    usage = subprocess.run([*linker.command, "--help"], capture_output=True, text=True).stdout
    options: list[set[str]] = []
    for entry in re.split(r"\n(?= {1,8}-)", usage)[1:]:
        head = re.split(r" {2,}|\n", entry.strip())[0]
        names = {found.lstrip("-") for found in _OPTION.findall(head)}
        if alias := re.search(r"(?:Alias for|Same as) (-\S+)", entry):
            names.add(name_of(alias[1]))
        for same in [each for each in options if each & names]:
            options.remove(same)
            names |= same
        options.append(names)
    return [*options, *({f"z {keyword}"} for keyword in _keywords_in_manual(linker))]


def _keywords_in_manual(linker: Linker) -> list[str]:
    """lld lists its -z keywords only there."""
    page = Path("/usr/share/man/man1", Path(linker.path).name + ".1.gz")
    if linker.kind != "lld" or not page.exists():
        return []
    section = gzip.decompress(page.read_bytes()).decode().partition(".It Fl z Ar option")[2]
    return re.findall(r"(?m)^\.It Cm ([\w-]+)", section.partition("\n.Sh")[0])


def passed(linker: Linker, report: Report) -> set[str]:
    left_out = {case.name: case.coverage.left_out for case in report.cases if case.coverage}
    # Compiler drivers pass the first three. The others only stand for options that are listed too.
    names = {"plugin", "plugin-opt", "plugin-opt=", "z", "z KEYWORD"}
    for case in discover([])[0]:
        if case.name not in left_out or case.spec.format not in (None, "elf", "mingw"):
            continue
        for line in listed(respelled(case, linker.profile).spec.link):
            parts = (part for part in split(line, case) if str(part) not in left_out[case.name])
            options = (p for p in parts if not case.spec.driver or p.words[0].startswith("-Wl,"))
            names |= {name_of(str(part)) for part in options}
    profile = linker.profile
    varied = shlex.split(" ".join([profile.threads, profile.build_id, *profile.backings]))
    return names | set(map(name_of, varied))


def reason(kind: str, names: set[str]) -> str | None:
    """`kind` is a table of options.toml."""
    return next((why for why, text in _REASONS[kind].items() if names & set(_names(text))), None)


def _names(text: str) -> list[str]:
    return [name.replace("z,", "z ") for name in text.split()]
