"""The names of the artifact and the check run. Each leg of a matrix needs its own."""

import hashlib
import json
import os
import re
from collections.abc import Iterator

import msgspec

from linkdet.github.inputs import Inputs

_DEFAULT = "linkdet"
_LONGEST_LEG = 80


def attempt() -> int:
    text = os.environ.get("GITHUB_RUN_ATTEMPT", "")
    return int(text) if text.isdecimal() else 1


def check_name(inputs: Inputs) -> str:
    name, values = inputs.text("check-name"), leg(inputs)
    # Check runs of one name on one commit hide each other.
    values = ["hunt", *values] if inputs.text("mode").lower() == "hunt" else values
    return f"{name} ({_short(', '.join(values))})" if values and name == _DEFAULT else name


def artifact_name(inputs: Inputs) -> str:
    name, values = inputs.text("artifact-name"), "-".join(leg(inputs))
    if values and name == _DEFAULT:
        name += "-" + _short(values, re.sub(r"[^\w.+-]+", "_", values, flags=re.ASCII))
    if name and (shard := re.sub(r"[^0-9/]", "", inputs.text("shard"))):
        name += "-" + shard.replace("/", "-of-")
        # An earlier attempt's artifact can outlive `overwrite`, and be the one that is downloaded.
        if attempt() > 1:
            name += f"-attempt-{attempt()}"
    return name


def leg(inputs: Inputs) -> list[str]:
    """The values of the job's matrix, without the one that only picks the shard."""
    try:
        matrix = msgspec.json.decode(inputs.text("matrix"), type=dict[str, object])
    except msgspec.DecodeError:
        # Outside a matrix, it is null.
        return []
    shard = inputs.text("shard")
    picks = [key for key in matrix if str(matrix[key]) in (shard, shard.partition("/")[0])]
    if shard and picks:
        del matrix[min(picks, key=lambda key: "shard" not in key.lower())]
    return list(_values(matrix))


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _values(each)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _short(text: str, spelt: str | None = None) -> str:
    """Cut `text`, or its spelling `spelt`. If anything is lost, a digest keeps two legs apart."""
    kept = (spelt or text)[:_LONGEST_LEG]
    return kept if kept == text else f"{kept}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"
