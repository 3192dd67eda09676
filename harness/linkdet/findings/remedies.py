"""The changes to a link that remedies.toml lists: when each fits, what it does, how it is said."""

import functools
import os
import re
import shlex
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from linkdet.capture.link import Link
from linkdet.conditions.catalogue import REPEAT
from linkdet.linkers.machines import Format
from linkdet.linkers.profile import Profile, split_variation
from linkdet.relink.stage import Stage
from linkdet.report.faults import key_matches
from linkdet.system.text import one_line
from linkdet.system.toml_file import read_toml

# GCC's plugin hands these to the compiler that it runs.
_GCC_OPTIONS = "COLLECT_GCC_OPTIONS"


class Remedy(Struct, kw_only=True, frozen=True):
    # It fits a fault with one of these triggers and keys, in one of these formats if any is given.
    triggers: tuple[str, ...] = (REPEAT,)
    keys: str = "*"
    formats: tuple[Format, ...] = ()
    # Flags, VARIABLE=value words or both; and options for GCC, where its plugin runs it.
    add: str = ""
    add_for_gcc: str = ""
    # A pattern for an argument that the link must have, and what takes its place, if anything.
    argument: str = ""
    instead: str = ""
    why: str = ""
    # What to do, where that is not just to make these changes.
    says: str = ""

    def fits(self, stage: Stage, key: str, triggers: Collection[str]) -> bool:
        return (
            any(name in triggers for name in self.triggers)
            and key_matches(key, self.keys)
            and stage.format in (self.formats or [stage.format])
            and (not self.add_for_gcc or _GCC_OPTIONS in stage.link.env)
            and (not self.argument or bool(self._replacements(stage)))
        )

    def _replacements(self, stage: Stage) -> dict[str, str]:
        found = (re.fullmatch(self.argument, word) for word in stage.words if self.argument)
        return {each[0]: each.expand(self.instead) for each in found if each}

    def _flags(self, profile: Profile) -> list[str]:
        flags, _ = split_variation(self.add)
        return [",".join(["-Wl", *flags])] if flags and profile.is_driver else [*flags]

    def applied(self, stage: Stage, profile: Profile) -> Link:
        args, env = stage.args_with_cache, stage.link.env | dict(split_variation(self.add)[1])
        if new := self._replacements(stage):
            args = [new.get(word, word) for word in stage.words if new.get(word) != ""]
        if self.add_for_gcc:
            # $PWD is one of these two, as `directory` moves the link or not.
            within = os.path.relpath(stage.link.cwd, stage.path)
            folders = (
                os.path.normpath(f"{top}/{within}") for top in (stage.path, stage.other_path)
            )
            options = dict.fromkeys(self.add_for_gcc.replace("$PWD", each) for each in folders)
            env[_GCC_OPTIONS] += "".join(f" '{option}'" for option in options)
        return replace(stage.link, args=[*args, *self._flags(profile)], env=env, kept="")

    def advice(self, stage: Stage, profile: Profile) -> str:
        steps = [
            f"use {new} in place of {old}" if new else f"leave out {old}"
            for old, new in self._replacements(stage).items()
        ]
        steps += [f"set {name}={value}" for name, value in split_variation(self.add)[1]]
        steps += [f"pass {shlex.join(flags)}"] if (flags := self._flags(profile)) else []
        steps += [f"pass {self.add_for_gcc} to GCC when it links"] if self.add_for_gcc else []
        return one_line("; ".join(filter(None, [self.why, self.says or " and ".join(steps)])))


class _Remedies(Struct):
    remedy: list[Remedy]


@functools.cache
def remedies() -> list[Remedy]:
    return read_toml(Path(__file__).with_name("remedies.toml"), _Remedies)[0].remedy
