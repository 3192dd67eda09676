"""The pages of the manual, and their parts."""

import json
import re

import jsonschema

from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES += sorted(ROOT.glob("internals/*.md"))
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(name):
    return (ROOT / name).read_text("utf-8")


def blocks(text, *languages):
    return [body for language, body in _BLOCK.findall(text) if language in languages]


def prose(text):
    return _BLOCK.sub("", text)


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


def schema(name):
    return jsonschema.Draft202012Validator(json.loads(text_of(f"schemas/{name}.schema.json")))
