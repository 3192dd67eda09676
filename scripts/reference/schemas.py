"""JSON Schemas for the three files that people and programs share with linkdet."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from linkdet.cases.generators import KINDS
from linkdet.cases.spec import Spec
from linkdet.config import Config
from linkdet.report.model import Report

from .tables import UNDESCRIBED, Meanings, field_comments

Schema = dict[str, Any]


def present_meanings(folder: Path) -> dict[str, Meanings]:
    """For each class that the schemas describe, what they say about its fields."""
    found = {}
    for path in folder.glob("*.schema.json"):
        for name, definition in json.loads(path.read_text("utf-8"))["$defs"].items():
            fields = definition.get("properties", {}).items()
            found[name] = {
                key: each["description"] for key, each in fields if "description" in each
            }
    return found


def all_schemas(meanings: dict[str, Meanings]) -> dict[str, str]:
    report, config, case = (_schema(struct, meanings) for struct in (Report, Config, Spec))
    # Later releases may add to a report. In TOML, an unknown key is a mistake.
    for definition in [*config["$defs"].values(), *case["$defs"].values()]:
        definition["additionalProperties"] = False
    case["$defs"]["Spec"]["properties"]["generate"]["items"] = {
        "oneOf": [_generator(kind) for kind in sorted(KINDS)]
    }
    schemas = {"report": report, "linkdet": config, "test": case}
    return {
        f"{name}.schema.json": json.dumps(schema, indent=2, ensure_ascii=False) + "\n"
        for name, schema in schemas.items()
    }


def _schema(struct: type, meanings: dict[str, Meanings]) -> Schema:
    schema = msgspec.json.schema(struct)
    for name, definition in schema["$defs"].items():
        if known := meanings.get(name):
            _describe(
                definition, {key: known.get(key, UNDESCRIBED) for key in definition["properties"]}
            )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _generator(kind: str) -> Schema:
    definition: Schema = msgspec.json.schema(KINDS[kind])["$defs"][KINDS[kind].__name__]
    _describe(definition, field_comments(KINDS[kind]))
    name = definition["properties"]["name"]
    # A schema's patterns are JavaScript's.
    name["pattern"] = name["pattern"].replace(r"\A", "^").replace(r"\Z", "$")
    properties = {"kind": {"const": kind}, **definition["properties"]}
    return definition | {
        "properties": properties,
        "required": ["kind"],
        "additionalProperties": False,
    }


def _describe(definition: Schema, meanings: Meanings) -> None:
    for name, meaning in meanings.items():
        without_links = re.sub(r"\[((?:`[^`]*`|[^][`])+)\]\([^)]+\)", r"\1", meaning)
        definition["properties"][name]["description"] = without_links
