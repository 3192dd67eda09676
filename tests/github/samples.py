"""Commits to publish on, and readers for what the runner is told."""

import re

HEAD = "1" * 40
MERGE = "2" * 40


def obeyed_commands(log):
    """The lines of a log that the runner would act on, stop-commands aside."""
    commands, resume = [], None
    for line in re.split(r"\r\n|\r|\n", log):
        if resume:
            resume = None if resume in line else resume
        elif stop := re.fullmatch("::stop-commands::(.+)", line):
            resume = f"::{stop[1]}::"
        elif line.lstrip().startswith("::") or "##[" in line:
            commands.append(line)
    assert resume is None, "commands were left stopped"
    return commands


def read_outputs(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())
