"""Whether a link's own words may lead out of the folder that it runs in."""

import re
from collections.abc import Mapping, Sequence

from linkdet.capture.freeze.mirror import STREAMS
from linkdet.command.arguments import parse
from linkdet.command.options import Role
from linkdet.native.confinement import absolute_paths

_CLIMB = re.compile(r"(?<![\w.])\.\.(?![\w.])|\.\./")


def possible_paths(words: Sequence[str], format: str, env: Mapping[str, str]) -> list[str]:
    """The texts that may hold a path which the linker opens."""
    arguments = (each for each in parse(words, format) if each.role is not Role.TEXT)
    return [*(each.value for each in arguments), *env.values()]


def names_outside(words: Sequence[str], format: str, env: Mapping[str, str]) -> bool:
    texts = [text for text in possible_paths(words, format, env) if text not in STREAMS]
    return bool(absolute_paths(texts)) or any(map(_CLIMB.search, texts))
