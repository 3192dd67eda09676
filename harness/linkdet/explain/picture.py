"""The data behind the HTML report's map and hex windows: under 8 KB, whatever the files."""

import re
from typing import Literal

from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.diagnose.examine import Examination
from linkdet.explain.pair.byte_counts import ByteCounts
from linkdet.explain.structure.layout import Layout, Part, Purpose
from linkdet.report.explanation import Band, Picture, Side

State = Literal["cause", "independent", "echo", "equal"]

_MOST_BANDS = 32
_WINDOW = 128


def draw(examined: Examination, counted: ByteCounts, own: list[Diagnosis], at: int) -> Picture:
    """`own` has what differs in its own right, the cause first. `at` is the cause's offset."""
    cause, matched = own[0], examined.matched
    states: dict[Part, State] = dict.fromkeys(counted.counts, "echo")
    for found in reversed(own):
        for part in found.parts or [found.part]:
            states[part] = "cause" if found is cause else "independent"
    states |= {matched[part]: state for part, state in states.items() if part in matched}
    other_at = at - cause.part.offset if cause.other_at is None else cause.other_at
    offsets = at, cause.pair.b.part.offset + other_at
    # Both windows start equally far before the cause, so that they compare byte by byte.
    lead = min(offsets[0] % 16 + 32, *offsets)
    return Picture(
        sides=[
            Side(
                bands=_bands(layout, states),
                window_offset=offset - lead,
                window_hex=layout.blob.read(offset - lead, _WINDOW).hex(),
            )
            for layout, offset in zip((examined.a, examined.b), offsets, strict=True)
        ],
        ranges=[(start, end - start) for start, end in counted.ranges],
    )


def _bands(layout: Layout, states: dict[Part, State]) -> list[Band]:
    bands: list[Band] = []
    for part in layout.parts:
        state = states.get(part, "equal")
        if not part.size or (part.purpose is Purpose.PADDING and state in ("equal", "echo")):
            continue
        # Thousands of sections, one for each function, are drawn as one.
        name = part.structure if part.kind == "section" and len(layout.parts) > 200 else part.title
        name = re.sub(r'[^ -~]|["\\]', "?", name[:36])
        if bands and (bands[-1].name, bands[-1].state) == (name, state) and part.kind:
            bands[-1].size = part.offset + part.size - bands[-1].offset
        else:
            bands.append(Band(name, part.offset, part.size, state))
    bands.sort(key=lambda band: (band.state != "cause", band.state != "independent", -band.size))
    # Faults must not crowd out the large parts that give the map its shape.
    faults = bands[: _MOST_BANDS // 4]
    rest = sorted(
        bands[len(faults) :],
        key=lambda band: (band.state == "equal" and band.size * 100 < layout.blob.size, -band.size),
    )
    return sorted((faults + rest)[:_MOST_BANDS], key=lambda band: band.offset)
