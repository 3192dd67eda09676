"""finding.json: what `replay` and `reduce` need to know about a bundle."""

from pathlib import Path

import msgspec

from linkdet.conditions.catalogue import make_way
from linkdet.conditions.variations import UserCondition
from linkdet.linkers.profile import Profile
from linkdet.races.stored import StoredSchedule
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.report.model import Finding, LinkerInfo
from linkdet.system.errors import LinkdetError

RECORD_NAME = "finding.json"
CASE_FOLDER = "case"
FORMAT = 1
_SIZE_LIMIT = 64 << 20
_SURE_RATE = 0.8


class Record(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    case: str
    finding: Finding
    linker: LinkerInfo
    # By their values in the mixes below.
    other_builds: dict[str, LinkerInfo] = {}
    seed: int = 0
    # The output's path in the bundle's case, or "/stdout", "/stderr" or "/crash". A side file
    # may be "/tmp/NAME" in $TMPDIR, "/home/NAME" in $HOME, or "/" and an absolute path.
    symptom: str
    # The smallest mix that shows it, the one that shows it most often, and how often that is.
    smallest: dict[str, str]
    strongest: dict[str, str]
    rate: float = 0.0
    # A schedule under which every link of the same build shows the finding.
    schedule: StoredSchedule | None = None
    # Whether the clock stands still in every link, because the output also follows the time.
    stopped_clock: bool = False
    # The exit status of a link that is meant to fail.
    link_status: int = 0
    # Whether the link was not confined in its case, and names no path outside its folder.
    is_own_code: bool = False
    # The structures that differ, without those that only follow from another difference.
    changed: list[str] = []
    # What else changes that output in plain links, each as the end of a sentence about it.
    rivals: list[str] = []
    # What linkdet.toml added, so that the bundle needs no configuration.
    profiles: list[Profile] = []
    conditions: list[UserCondition] = []
    pass_env: list[str] = []
    # All that linkdet wrote here. A later run deletes these and nothing else.
    files: list[str] = []

    @property
    def is_sure(self) -> bool:
        """Whether every link under the trigger shows it, and not by luck."""
        return self.rate > _SURE_RATE and not self.strongest.keys() & RACE_CONDITIONS


def write_record(bundle: Path, record: Record) -> None:
    (bundle / RECORD_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(record), indent=1))


def read_record(bundle: Path) -> Record:
    path = bundle / RECORD_NAME
    if not bundle.exists():
        raise LinkdetError(f"no such bundle: {bundle}; a later run replaces those in its --out")
    if not path.is_file():
        raise LinkdetError(
            f"{bundle} has no {RECORD_NAME}; give a folder from findings/ in a run's --out"
        )
    if path.stat().st_size > _SIZE_LIMIT:
        raise LinkdetError(f"{path} is larger than {_SIZE_LIMIT >> 20} MiB")
    try:
        record = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Record)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise LinkdetError(f"{path} is damaged: {error}") from None
    if record.format != FORMAT:
        raise LinkdetError(f"{path} has format {record.format}; this linkdet reads {FORMAT}")
    mixes = record.smallest, record.strongest, record.schedule.mix if record.schedule else {}
    for old, new in make_way(record.conditions).items():
        for mix in (each for each in mixes if old in each):
            mix[new] = mix.pop(old)
    return record
