"""Company for a definition, as compilers emit it. A sort by address, name or content then ties."""

import random
from collections.abc import Iterator
from typing import Literal, NamedTuple

Binding = Literal["local", "global", "hidden", "protected", "weak", "comdat", "unique", "linkonce"]
Area = Literal["text", "rodata", "relro", "data", "bss", "tdata", "tbss"]

SHARED_BINDINGS = ("weak", "comdat", "unique", "linkonce")
# Styles that add no instruction to a function, in any format.
_EMPTY_UNWIND_STYLES = (2, 4)


class Definition(NamedTuple):
    name: str
    area: Area
    body: list[str]
    binding: Binding
    align: int = 0
    unwind: int = 0
    # Further names with its binding and size.
    aliases: tuple[str, ...] = ()
    # Names at its address with no size, each with a binding of its own.
    labels: tuple[tuple[str, Binding], ...] = ()


class Ties:
    """For one object. It draws nothing from the generator, whose own items stay as they are."""

    def __init__(self, share: float, seed: str) -> None:
        self._share, self._seed = share, seed
        self._locals = 0
        # What it has added that a root should keep. The rest ties among the dead.
        self.live: list[Definition] = []
        # Empty things to end the object with, which tie with the start of the next object.
        self.last: dict[Area, Definition] = {}

    def around(self, item: Definition) -> Iterator[Definition]:
        """Yield what to define in place of `item`."""
        # By name, so that all objects agree on the company of a symbol that they share.
        draw = random.Random(f"{self._seed}:{item.name}") if self._share else None
        if not draw or draw.random() >= self._share:
            yield item
            return
        # Nothing but its address, like a function that is never reached or an empty array.
        for number in range(draw.choice((0, 1, 2))):
            name, binding = self._neighbour(draw, item, f"empty{number}")
            unwind = item.unwind and draw.choice(_EMPTY_UNWIND_STYLES)
            empty = self._added(draw, Definition(name, item.area, [], binding, item.align, unwind))
            if self.last.setdefault(item.area, empty) is not empty:
                yield empty
        aliases = [
            f"{item.name}_also{letter}" for letter in draw.sample("abAB", draw.randint(0, 3))
        ]
        labels = [self._neighbour(draw, item, f"at{each}") for each in range(draw.randint(0, 2))]
        for alias in aliases:
            self._added(draw, item._replace(name=alias))
        yield item._replace(aliases=(*item.aliases, *aliases), labels=tuple(labels))
        if draw.random() < 0.5:
            name, binding = self._neighbour(draw, item, "copy")
            yield self._added(draw, item._replace(name=name, binding=binding, aliases=()))

    def _neighbour(self, draw: random.Random, item: Definition, suffix: str) -> tuple[str, Binding]:
        choices: tuple[Binding, ...] = ("local", item.binding)
        if item.binding not in ("local", *SHARED_BINDINGS):
            choices += ("global", "hidden", "weak")
        if (binding := draw.choice(choices)) != "local":
            return f"{item.name}_{suffix}", binding
        # Every object uses the same local names.
        self._locals += 1
        return f"tie_{self._locals}", binding

    def _added(self, draw: random.Random, item: Definition) -> Definition:
        if draw.random() < 0.8 and item.area not in ("tdata", "tbss"):
            self.live.append(item)
        return item
