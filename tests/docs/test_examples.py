"""The manual's command lines, examples and messages are those of today's code."""

import ast
import fnmatch
import re
import shlex
import subprocess
import sys
import types

import pytest
import tomli
from scripts.reference.tables import parser_of

from docs.manual import PAGES, blocks, schema, spans, text_of
from linkdet import cli
from linkdet.cases import generators
from linkdet.cases.spec_file import read_spec
from linkdet.conditions.base import Launch
from linkdet.conditions.catalogue import Catalogue
from linkdet.config import load_config
from linkdet.explain import explain, formats
from support import ROOT, need, read_report, write_files

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
BUNDLED = [path.name for path in (ROOT / "fixtures").iterdir()]
OPTIONS = {name: set(parser_of(name)._option_string_actions) for name in cli.COMMANDS}


def command_lines(text):
    """The arguments of each `linkdet` command in the page's shell examples and workflows."""
    for block in blocks(text, "sh", "console", "yaml"):
        start = r"(?:^|^\$ |run: |git bisect run )linkdet |linkdet:local +"
        for line in re.findall(rf"(?:{start})(.*)", block.replace("\\\n", ""), re.MULTILINE):
            yield shlex.split(line.replace('"$GITHUB_RUN_NUMBER"', "1"), comments=True)


def check_command_line(words):
    args = cli.build_parser(words[0]).parse_args(cli._attach_dashed_values(words))
    Catalogue().enabled(getattr(args, "vary", []))
    if not getattr(args, "fixtures", None):
        for glob in getattr(args, "only", []):
            assert fnmatch.filter(BUNDLED, glob), f"no bundled case is named {glob}"


@each_page
def test_each_command_line_is_valid(page):
    for words in command_lines(text_of(page)):
        check_command_line(words)


@pytest.mark.parametrize("wrong", ["run --linkr ld", "run --linker ld --only gone", "rerun"])
def test_a_wrong_command_line_is_noticed(wrong):
    (words,) = command_lines(f"```sh\nlinkdet {wrong}  # comment\n```")
    with pytest.raises((SystemExit, AssertionError)):
        check_command_line(words)


@each_page
def test_each_command_in_a_sentence_has_real_options(page):
    for span in spans(text_of(page)):
        found = re.fullmatch(r"(linkdet )?([a-z]+) (.*?)(?: -- .*)?", span)
        if found and found[2] in OPTIONS:
            assert set(re.findall(r"(?<!\S)--[\w-]+", found[3])) <= OPTIONS[found[2]], span


@each_page
def test_each_make_target_and_benchmark_exists(page):
    text = text_of(page)
    commands = "\n".join([*spans(text), *blocks(text, "sh")])
    for target in re.findall(r"^make ([a-z][\w-]*)", commands, re.MULTILINE):
        assert f"\n{target}:" in text_of("Makefile")
    for name in re.findall(r"ONLY=([a-z_]+)", commands):
        assert f'"{name}"' in text_of("benchmarks/__main__.py")


@each_page
def test_each_toml_example_is_read_without_a_warning(page, tmp_path):
    for block in blocks(text_of(page), "toml"):
        keys = tomli.loads(block)
        path = write_files(tmp_path, {"test.toml": block}) / "test.toml"
        if "link" in keys or "opencl" in keys:
            assert read_spec(tmp_path)[1] == []
            schema("test").validate(keys)
        else:
            load_config(path)
            schema("linkdet").validate(keys)


def test_each_message_in_troubleshooting_is_one_that_linkdet_prints():
    trees = (ast.parse(text_of(path)) for path in ROOT.glob("harness/linkdet/**/*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree))
    texts = "\0".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    messages = re.findall(r"^\| `(.*?)` \|", text_of("docs/troubleshooting.md"), re.MULTILINE)
    parts = [part.strip() for message in messages for part in message.split("…")]
    assert len(messages) > 30
    assert [part for part in parts if part not in texts] == []


def test_the_python_example_runs(tmp_path):
    (example,) = blocks(text_of("docs/python.md"), "python")
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, check=True)
    assert read_report(tmp_path / "out")["verdict"] == "deterministic"


def contributed(name):
    (example,) = (each for each in blocks(text_of("CONTRIBUTING.md"), "python") if name in each)
    module = types.ModuleType(__name__)
    exec(example, vars(module))
    return module


def test_the_example_condition_shapes_a_launch():
    condition, launch = contributed("Arenas").Arenas(), Launch()
    condition.apply(condition.values(None)[0], launch, None)
    assert launch.env == {"MALLOC_ARENA_MAX": "1"}


def test_the_example_generator_writes_inputs_that_link(tmp_path, monkeypatch):
    monkeypatch.setitem(generators.KINDS, "leaves", contributed("Leaves").Leaves)
    generators.generate({"kind": "leaves", "objects": 2}, tmp_path, "x86_64", "elf")
    subprocess.run([need("ld.lld"), "@leaves.rsp", "-o", "out"], cwd=tmp_path, check=True)
    assert b"leaves_199" in (tmp_path / "out").read_bytes()


def test_the_example_format_tells_the_cause_from_the_checksum(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "_formats", lambda: [contributed("BOOT")])
    write_files(tmp_path, {"a": b"BOOT1111code", "b": b"BOOT2222cope"})
    assert explain(tmp_path / "a", tmp_path / "b").key == "boot:code:content"
