"""Starts the Action's run step as the runner would: with the variables that action.yml maps."""

import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import yaml

from linkdet.github.inputs import Inputs, variable
from support import ROOT, read_report, write_files

from .samples import obeyed_commands, read_outputs

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
SECRET = "job-secret-7c1d"
TINY_CASE = {
    "tiny/a.s": ".globl f\nf: .long 1\n",
    "tiny/test.toml": 'compile = "as a.s -o a.o"\nlink = "-shared a.o -o out.so"\n',
}


class Job:
    def __init__(self, folder, **inputs):
        self.workspace = write_files(folder / "work, é", TINY_CASE)
        self.temp = write_files(folder / "temp", {"outputs": "", "summary": ""})
        self.out = folder / "out"
        self.inputs = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
        self.inputs |= {"fixtures": "tiny", "relinks": "2", "out": str(self.out), **inputs}
        self.step = "run"
        # A command to start the step through.
        self.prefix = []
        self.environment = {
            **{name: text for name, text in os.environ.items() if not name.startswith("GITHUB_")},
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_OUTPUT": str(self.temp / "outputs"),
            "GITHUB_STEP_SUMMARY": str(self.temp / "summary"),
            "RUNNER_TEMP": str(self.temp),
            # As when a workflow sets these for the whole job.
            "GITHUB_TOKEN": SECRET,
            "ACTIONS_RUNTIME_TOKEN": SECRET,
        }

    def linker(self, script, folder=None, real="ld"):
        """Write a linker that runs `script` before each link, and then the real linker."""
        path = (folder or self.workspace) / "my-ld"
        text = f'#!/bin/bash\nif [[ "$*" == *out.so* ]]; then\n{script}\nfi\nexec {real} "$@"\n'
        write_files(path.parent, {path.name: text})
        path.chmod(0o755)
        return str(path)

    def on(self, name, event, **variables):
        write_files(self.temp, {"event.json": json.dumps(event)})
        path = str(self.temp / "event.json")
        self.environment |= {"GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": path, **variables}

    def start(self, **inputs):
        values = self.inputs | {name.replace("_", "-"): text for name, text in inputs.items()}
        mapped = {
            variable: values[found[1]]
            for variable, expression in STEPS[self.step]["env"].items()
            if (found := re.fullmatch(r"\${{ inputs\.(\S+) }}", expression))
        }
        return subprocess.Popen(
            [*self.prefix, "bash", "-c", STEPS[self.step]["run"]],
            env={**self.environment, **mapped, "LINKDET_PYTHON": sys.executable},
            cwd=self.workspace,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, **inputs):
        process = self.start(**inputs)
        log, _ = process.communicate(timeout=600)
        assert "Traceback" not in log, log
        outputs = read_outputs(self.temp / "outputs")
        return SimpleNamespace(
            status=process.returncode,
            log=log,
            commands=obeyed_commands(log),
            outputs=outputs,
            report=read_report(outputs["out"]),
            summary=(self.temp / "summary").read_text(),
        )


def inputs_with(**given):
    values = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
    return Inputs({variable(name): text for name, text in (values | given).items()})


def docker(*arguments):
    return subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True)
