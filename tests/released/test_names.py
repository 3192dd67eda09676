"""Every public name of the first release can still be imported, and called as it was then."""

import importlib
import inspect
import itertools
from pathlib import Path

import pytest

LINES = Path(__file__).with_name("names-5b2345f.txt").read_text().splitlines()
BY_MODULE = {
    module: [line.partition(":")[2] for line in lines]
    for module, lines in itertools.groupby(LINES, lambda line: line.partition(":")[0])
}


def problem(module, entry):
    path, called, words = entry.rstrip(")").partition("(")
    *owners, name = path.split(".")
    owner = module
    for each in owners:
        owner = getattr(owner, each, None)
    fields = [vars(each).get("__annotations__", {}) for each in getattr(owner, "__mro__", ())]
    if not hasattr(owner, name):
        return None if any(name in each for each in fields) else "is gone"
    if not called:
        return None
    target = owner if name == "__init__" else getattr(owner, name)
    unbound = owners and inspect.isfunction(inspect.getattr_static(owner, name))
    own = [None] if unbound and name != "__init__" else []
    words = words.split()
    named = {word.strip("*="): None for word in words}
    calls = [
        ([], named),
        ([], {word.strip("*"): None for word in words if "=" not in word}),
    ]
    positional = [word.strip("=") for word in words if "*" not in word]
    try:
        signature = inspect.signature(target)
        for args, keywords in calls:
            signature.bind(*own, *args, **keywords)
        rest = {name: None for name in named if name not in positional}
        bound = signature.bind(*own, *positional, **rest).arguments
    except TypeError as error:
        return str(error)
    return None if all(bound.get(name) == name for name in positional) else "has another order"


@pytest.mark.parametrize("name", BY_MODULE)
def test_released_names_still_work(name):
    module = importlib.import_module(f"linkdet.{name}".rstrip("."))
    problems = {entry: why for entry in BY_MODULE[name] if (why := problem(module, entry))}
    assert not problems


def test_an_old_path_gives_the_same_module():
    import linkdet.errors

    from linkdet.system import errors

    assert linkdet.errors is errors
    assert errors.__spec__.name == "linkdet.system.errors"
