"""action.yml, the code behind it, the CLI, the lock files and the docs say the same thing."""

import argparse
import re
import subprocess
from importlib import metadata

import grimp
import pytest
import tomli
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from linkdet.cli import run
from linkdet.github import inputs, runner
from reports import report
from support import ROOT, TOOL_PATH, need, write_files

from .job import ACTION, STEPS

OPTIONS = {*inputs.SINGLE_OPTIONS, *inputs.REPEATED_OPTIONS, *inputs.FLAG_OPTIONS}
OPTIONS.add(inputs.OTHER_BUILDS)


def test_each_option_of_run_is_an_input_of_the_same_kind():
    parser = argparse.ArgumentParser(add_help=False)
    run.add_arguments(parser)
    named = [action for action in parser._actions if action.option_strings]
    actions = {action.option_strings[-1].removeprefix("--"): action for action in named}
    actions[inputs.OTHER_BUILDS] = actions.pop("other-build")
    assert set(actions) == {*OPTIONS, "out"} <= set(ACTION["inputs"])
    assert {name for name, each in actions.items() if each.nargs == 0} == {*inputs.FLAG_OPTIONS}
    assert all(isinstance(actions[n], argparse._AppendAction) for n in inputs.REPEATED_OPTIONS)


def test_each_input_reaches_the_code_under_its_own_name():
    mapped = set()
    for step in STEPS.values():
        assert "${{" not in step.get("run", "")
        for name, expression in step.get("env", {}).items():
            if name.startswith(inputs.PREFIX):
                (used,) = re.findall(r"inputs\.([\w-]+)", expression)
                assert name == inputs.variable(used)
                mapped.add(used)
    source = "".join(path.read_text() for path in (ROOT / "harness/linkdet/github").rglob("*.py"))
    read = set(
        re.findall(
            r"""(?:inputs|self)\.(?:text|lines|flag|matching|script)\(["']([\w-]+)""", source
        )
    )
    assert mapped == read | OPTIONS | {"mounts"} == set(ACTION["inputs"]) - {"token"}


def test_only_the_publishing_step_gets_the_token():
    assert [name for name, step in STEPS.items() if "token" in str(step).lower()] == ["publish"]


def test_each_output_is_set_and_passed_on_under_its_own_name():
    assert set(ACTION["outputs"]) == {*runner.result_outputs(report()), "report", "check-url"}
    for name, output in ACTION["outputs"].items():
        assert set(re.findall(r"outputs\.([\w-]+)", output["value"])) == {name}


def test_the_lock_files_satisfy_pyproject():
    project = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {"runtime": project["dependencies"], "cuda": project["optional-dependencies"]["cuda"]}
    for name, lines in wanted.items():
        lock = (ROOT / "requirements" / f"{name}.txt").read_text()
        for requirement in map(Requirement, lines):
            pins = re.findall(rf"^{canonicalize_name(requirement.name)}==(\S+)", lock, re.MULTILINE)
            assert pins, f"run scripts/lock-requirements for {requirement}"
            assert all(pin in requirement.specifier for pin in pins)


def left_out(job):
    script = (ROOT / "scripts" / "action-setup").read_text()
    return set(re.search(rf"^for_{job}='(.*)'", script, re.MULTILINE)[1].split("|"))


@pytest.mark.parametrize(
    ("step", "jobs"), [("action", ["linking", "publishing"]), ("publish", ["linking"])]
)
def test_a_step_imports_no_package_that_is_not_installed_for_it(step, jobs):
    graph = grimp.build_graph("linkdet", include_external_packages=True, cache_dir=None)
    graph.remove_import(importer="linkdet.github.action", imported="linkdet.github.publish")
    owners = metadata.packages_distributions()
    modules = graph.find_upstream_modules(f"linkdet.github.{step}")
    needed = [name for module in modules - {"linkdet"} for name in owners.get(module, ())]
    for name in needed:
        for each in map(Requirement, metadata.requires(name) or ()):
            if each.name not in needed and (not each.marker or each.marker.evaluate({"extra": ""})):
                needed.append(each.name)
    assert "msgspec" in needed
    assert not set(map(canonicalize_name, needed)) & set().union(*map(left_out, jobs))


def lint(tool, *arguments, folder=ROOT):
    command = [need(tool), *arguments]
    done = subprocess.run(
        command, cwd=folder, env={"PATH": TOOL_PATH}, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def lint_with_action(folder, workflows):
    """Called by a local path, the Action has its inputs checked by actionlint too."""
    files = {
        f".github/workflows/{name}.yml": text.replace("org/linkdet-action@v1", "./")
        for name, text in workflows.items()
    }
    action = (ROOT / "action.yml").read_text()
    write_files(folder, {**files, "action.yml": action, ".git/HEAD": ""})
    return lint("actionlint", "-ignore", 'label "(gpu|ubuntu-26.04)" is unknown', folder=folder)


def test_our_workflows_and_the_documented_ones_pass_actionlint(tmp_path):
    workflows = {path.stem: path.read_text() for path in ROOT.glob(".github/workflows/*.yml")}
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        blocks = re.findall("```yaml\n(.*?)```", page.read_text(), re.DOTALL)
        workflows |= {f"{page.stem}-{n}": text for n, text in enumerate(blocks) if "jobs:" in text}
    assert {"ci", "release", "action-2"} <= set(workflows)
    assert lint_with_action(tmp_path, workflows) == (0, "")

    status, complaint = lint_with_action(tmp_path, {"x": workflows["ci"].replace("only:", "onyl:")})
    assert status == 1 and "onyl" in complaint


def test_zizmor_finds_nothing():
    status, output = lint("zizmor", "--offline", "--strict-collection", "action.yml", ".github")
    assert status == 0, output
