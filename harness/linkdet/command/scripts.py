"""Finding the paths in a linker script, and changing them without disturbing the rest."""

import re
from collections.abc import Callable

_TOKEN = re.compile(r'/\*.*?\*/|(?<!\S)#[^\n]*|"[^"]*"|[(){};,]|(?:(?!/\*)[^\s(){};,"])+', re.S)
_TAKES_PATHS = {"INPUT", "GROUP", "AS_NEEDED", "STARTUP", "SEARCH_DIR", "OUTPUT"}
_OBJECT = re.compile(r"[^*?\[]+\.(o|obj|a)")


def rename_paths(text: str, rename: Callable[[str, str], str]) -> str:
    """Pass each path through `rename(command, path)`.

    The command is "SECTIONS" for an object that a section description names.
    """
    commands: list[str] = []
    previous = ""

    def visit(match: re.Match[str]) -> str:
        nonlocal previous
        token, command = match[0], None
        if token.startswith(("/*", "#")):
            return token
        name = token.strip('"')
        if token == "(":
            commands.append(previous)
        elif token == ")":
            del commands[-1:]
        elif previous == "INCLUDE":
            command = previous
        elif commands and commands[-1] in _TAKES_PATHS:
            command = None if token in (",", "AS_NEEDED") else commands[-1]
        elif _OBJECT.fullmatch(name):
            command = "SECTIONS"
        previous = token
        new_name = rename(command, name) if command else name
        if new_name == name:
            return token
        return new_name if re.fullmatch(r"[A-Za-z_.][\w./+-]*", new_name, re.A) else f'"{new_name}"'

    return _TOKEN.sub(visit, text)
