"""`linkdet.toml`: a project's own linkers, conditions and known findings."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from linkdet.cases.gpu_spec import SkipRule
from linkdet.cases.spec import Strings, listed
from linkdet.conditions.catalogue import make_way
from linkdet.conditions.variations import UserCondition
from linkdet.linkers.environment import SECRET
from linkdet.linkers.profile import Profile
from linkdet.report.faults import key_matches
from linkdet.system.errors import LinkdetError
from linkdet.system.text import matches
from linkdet.system.toml_file import read_toml
from linkdet.system.version import FIRST_SUITE, SUITE

DEFAULT_PATH = Path("linkdet.toml")


class Allowance(Struct, kw_only=True):
    """A known finding. Each pattern that is given must match."""

    reason: Annotated[str, Meta(min_length=1)]
    key: str | None = None
    # Of a list, any one must match.
    case: Strings | None = None
    output: Strings | None = None
    trigger: Strings | None = None
    # How often it may show, as a share of the links that have its trigger.
    rate: Annotated[float, Meta(gt=0, le=1)] | None = None

    def __post_init__(self) -> None:
        if not self.name:
            raise ValueError("give at least one of `key`, `case`, `output` and `trigger`")

    @property
    def name(self) -> str:
        patterns = {field: getattr(self, field) for field in ("key", "case", "output", "trigger")}
        return ", ".join(f"{field} = {_spelt(value)}" for field, value in patterns.items() if value)

    @property
    def excuse(self) -> str:
        return f"allowed in linkdet.toml: {self.reason}"

    @property
    def cases(self) -> list[str]:
        return listed(self.case or "*")

    def names(self, case: str, output: str, place_key: str) -> bool:
        """Whether it names the place, whatever its trigger."""
        return (
            _any_matches([case], self.case)
            and _any_matches([output], self.output)
            and key_matches(place_key, self.key or "*")
        )

    def has_trigger(self, names: Iterable[str]) -> bool:
        return _any_matches(names, self.trigger)


def _any_matches(names: Iterable[str], patterns: Strings | None) -> bool:
    return not patterns or any(matches(name, each) for name in names for each in listed(patterns))


def _spelt(value: Strings) -> str:
    quoted = ", ".join(f'"{each}"' for each in listed(value))
    return quoted if isinstance(value, str) else f"[{quoted}]"


class Expectation(Struct, kw_only=True):
    """Cases that are known not to be tested, or not in full."""

    status: Literal["skipped", "failed", "partial"]
    reason: Annotated[str, Meta(min_length=1)]
    cases: list[str]
    # For "partial": the options and inputs that the linker does not take.
    left_out: list[str] = []
    # For "partial": the conditions and values that the linker refuses.
    refused: list[str] = []

    def covers(self, case: str, status: str) -> bool:
        return self.status == status and any(matches(case, pattern) for pattern in self.cases)


class Waiver(Struct, kw_only=True):
    """Changed code that no case is expected to reach. Each pattern that is given must match."""

    reason: Annotated[str, Meta(min_length=1)]
    file: Strings | None = None
    function: Strings | None = None

    def __post_init__(self) -> None:
        if not (self.file or self.function):
            raise ValueError("give at least one of `file` and `function`")

    def covers(self, file: str, function: str) -> bool:
        names = function, function.rpartition("::")[2]
        return _any_matches([file], self.file) and _any_matches(names, self.function)


class Config(Struct, kw_only=True):
    # The bundled cases, conditions and checks that have been adopted. Newer ones give notices.
    suite: Annotated[int, Meta(ge=0)] | None = None
    vary: Strings = []
    # Variables that the linker needs, beyond the few that it always gets.
    pass_env: list[str] = []
    # The level of a finding whose only difference is in stdout or stderr.
    messages: Literal["failure", "warning", "notice"] = "warning"
    # The most that all bundles of a run may take together.
    bundle_limit_mib: Annotated[int, Meta(ge=0)] = 2048
    linker: list[Profile] = []
    condition: list[UserCondition] = []
    allow: list[Allowance] = []
    expect: list[Expectation] = []
    waive: list[Waiver] = []
    sanitizer_skip: list[SkipRule] = []

    def expects(self, case: str, status: str) -> bool:
        return any(entry.covers(case, status) for entry in self.expect)

    @property
    def lists_skips(self) -> bool:
        """Once skips are listed, any other is new: the linker may have lost a feature."""
        return any(entry.status == "skipped" for entry in self.expect)

    @property
    def adopted(self) -> int:
        """`init` has always listed skips, but it has not always written `suite`."""
        if self.suite is not None:
            return self.suite
        return FIRST_SUITE if self.lists_skips else SUITE

    def expects_left_out(self, case: str, part: str) -> bool:
        entries = (entry for entry in self.expect if entry.covers(case, "partial"))
        return any(matches(part, pattern) for entry in entries for pattern in entry.left_out)

    def expects_refusal(self, case: str, subject: str) -> bool:
        entries = (entry for entry in self.expect if entry.covers(case, "partial"))
        return any(_covers(each, subject) for entry in entries for each in entry.refused)


def _covers(refused: str, subject: str) -> bool:
    """A larger machine gets larger thread counts, which a linker that refuses one refuses too."""
    ours, theirs = (re.fullmatch(r"threads=(\d{1,9})", each) for each in (refused, subject))
    return int(ours[1]) <= int(theirs[1]) if ours and theirs else matches(subject, refused)


def load_config(path: Path | None) -> Config:
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    path = path or DEFAULT_PATH
    config, unknown = read_toml(path, Config)
    # Not a warning: a misspelt pattern would make an allowance cover more than it should.
    if unknown:
        raise LinkdetError("\n".join(unknown))
    refuse_secrets(config.pass_env, path)
    for old, new in make_way(config.condition).items():
        config.vary = _with_both(" ".join(listed(config.vary)).replace(",", " ").split(), old, new)
        for allowance in config.allow:
            allowance.trigger = allowance.trigger and _with_both(allowance.trigger, old, new)
    return config


def _with_both(words: Strings, old: str, new: str) -> Strings:
    """Add the new name beside the old one: the file cannot say which condition it means."""
    more = [word.replace(old, new) for word in listed(words) if word.lstrip("+-") == old]
    return [*listed(words), *more] if more else words


def refuse_secrets(pass_env: list[str], path: Path) -> None:
    if secret := next(filter(SECRET.search, pass_env), None):
        raise LinkdetError(f"{path}: key `pass_env`: the linker must not see a secret: {secret}")
