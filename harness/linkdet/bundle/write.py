"""A finding's bundle: the link as a case of its own, both outputs, and a script that shows it."""

import dataclasses
import os
import shutil
from pathlib import Path

import msgspec

from linkdet.bundle.record import CASE_FOLDER, RECORD_NAME, Record
from linkdet.bundle.repro_script import write_repro_script
from linkdet.capture.freeze import ROOT, Frozen, freeze
from linkdet.cases.spec_file import write_frozen
from linkdet.relink.outputs import CRASH
from linkdet.relink.relinker import Relinker
from linkdet.report.explanation import Explanation
from linkdet.report.model import Finding
from linkdet.system import snapshot
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import scratch_folder
from linkdet.system.text import one_line
from linkdet.triage.attribution import Attribution


def save_bundle(
    relinker: Relinker,
    case_name: str,
    symptom: str,
    attribution: Attribution,
    explanation: Explanation,
    finding: Finding,
) -> None:
    """Set `finding.bundle`, or add a note that says why there is none."""
    session, stage = relinker.session, relinker.stage
    if not (out := session.out):
        return
    config = session.options.config
    record = Record(
        case=one_line(case_name),
        finding=msgspec.structs.replace(finding, picture=None),
        linker=relinker.linker.info(),
        seed=session.options.seed,
        symptom=symptom if symptom.startswith("/") else f"{ROOT}/{symptom}",
        smallest=attribution.smallest,
        strongest=attribution.strongest,
        rate=attribution.rate,
        changed=explanation.changed,
        profiles=config.linker,
        conditions=config.condition,
        pass_env=config.pass_env,
    )
    inputs = sum(size for _, size, _ in stage.listing.values())
    try:
        with scratch_folder(relinker.folder) as draft:
            if inputs <= out.room():
                _fill(draft, relinker, symptom, record, out.room())
                finding.bundle = out.add_bundle(draft, case_name, _size(draft))
        if not finding.bundle:
            limit = f"bundle_limit_mib = {out.bundle_limit >> 20}"
            finding.notes.append(f"no bundle: the run's bundles would pass {limit}")
    except (LinkdetError, OSError, UnicodeError) as error:
        finding.notes.append(f"no bundle: {one_line(str(error))}")


def _fill(draft: Path, relinker: Relinker, symptom: str, record: Record, room: int) -> None:
    stage = relinker.stage
    frozen = save_case(relinker, stage.args, stage.path, draft / CASE_FOLDER, record)
    write_repro_script(draft, relinker, frozen, record)
    sample = relinker.samples[symptom]
    sides = {"reference": sample.reference, "divergent": sample.divergent}
    kept = {side: path for side, path in sides.items() if path}
    if _size(draft) + sum(map(os.path.getsize, kept.values())) < room - (1 << 20):
        for side, path in kept.items():
            (draft / side).mkdir()
            # Copied: a bundle must not share a file with a reference that is still in use.
            shutil.copyfile(path, draft / side / os.path.basename(symptom))
    if sample.outcome:
        (draft / "stderr.txt").write_bytes(sample.outcome.stderr[: 1 << 20])
    record.files = [*snapshot.scan(str(draft)), RECORD_NAME]
    (draft / RECORD_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(record), indent=1))


def save_case(
    relinker: Relinker, args: list[str], top: str, folder: Path, record: Record
) -> Frozen:
    """Write the link with `args` as a case. The folder `top` becomes the root of its copy."""
    link, catalogue = relinker.stage.link, relinker.session.catalogue
    frozen = freeze(
        args,
        link.cwd,
        link.env,
        folder,
        linker=relinker.linker.command,
        portable=True,
        rename={top: "/"},
    )
    own = {name: value for name, value in relinker.stage.own_env.items() if top not in value}
    frozen = dataclasses.replace(frozen, env={**own, **frozen.env})
    symptom = "the link failed" if record.symptom == CRASH else f"{record.finding.output} differed"
    write_frozen(
        folder,
        frozen,
        description=f"{symptom} with {catalogue.describe(record.smallest)}",
        timeout=relinker.timeout,
        vary=[f"+{name}" for name in record.smallest if not catalogue.conditions[name].default],
    )
    return frozen


def _size(folder: Path) -> int:
    return sum(size for _, size, _ in snapshot.scan(str(folder)).values())
