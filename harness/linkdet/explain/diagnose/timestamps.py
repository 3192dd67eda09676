"""Recognising the time of day, in a field that is meant for it or anywhere else."""

import re
import time

from linkdet.explain.diagnose.diagnosis import Diagnosis, both
from linkdet.explain.pair.bytediff import common_suffix
from linkdet.explain.pair.matching import Pair

_DAY = 86400
_MONTH = rb"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DATE = (
    rb"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}"
    rb"|(?<![\d:])\d\d:\d\d:\d\d(?:\.\d+)?(?: \w{3,4})?(?: ?\d{4})?"
    rb"|(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:\d\d? %b|%b +\d\d?,?)(?: \d{4})?"
    rb"|(?<![0-9A-Za-z])[12]\d{9}(?:\d{3}){0,3}(?![0-9A-Za-z])"
) % (_MONTH, _MONTH)


def date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(min(seconds, 1 << 36)))


def stated_time(pair: Pair) -> Diagnosis:
    """A field that the format defines as a time."""
    shown = []
    for view in (pair.a, pair.b):
        text = view.data.read(0, 16).strip()
        in_digits = view.data.size > 8 and text.isdigit()
        size = min(view.data.size, 8)
        shown.append(
            date(int(text) if in_digits else view.data.number(0, size, view.part.byte_order))
        )
    return Diagnosis(pair, "timestamp", "a timestamp", pair.first, details=both(*shown))


def guessed_time(pair: Pair) -> Diagnosis | None:
    """A date in words, or a number that counts from 1970 to about now."""
    a, b = pair.a.data, pair.b.data
    tail = common_suffix(a, b, min(a.size, b.size) - pair.first)
    if max(a.size, b.size) - tail - pair.first > 1 << 16:
        return None
    start = max(pair.first - 40, 0)
    left, right = (blob.read(start, blob.size - tail + 40 - start) for blob in (a, b))
    shown = _written_dates(left, right)
    if not shown and not pair.growth and left != right:
        shown = _counted_times(left, right, pair.first - start, a.size - tail - start)
    if not shown:
        return None
    return Diagnosis(
        pair, "timestamp", "a timestamp", pair.first, details=both(*shown), inferred=True
    )


def _written_dates(left: bytes, right: bytes) -> list[str]:
    if left == right or re.sub(_DATE, b"", left) != re.sub(_DATE, b"", right):
        return []
    return [b" ".join(re.findall(_DATE, side)[:3]).decode() for side in (left, right)]


def _counted_times(left: bytes, right: bytes, first: int, end: int) -> list[str]:
    now = time.time()
    for size, per_second in ((4, 1), (8, 10**3), (8, 10**6), (8, 10**9)):
        for start in range(max(end - size, 0), min(first, len(left) - size) + 1):
            for order in ("little", "big"):
                times = [
                    int.from_bytes(side[start : start + size], order) / per_second
                    for side in (left, right)
                ]
                near, far = sorted(abs(now - moment) for moment in times)
                # One chance in ten thousand for any four bytes.
                if near < 2 * _DAY and far < 3650 * _DAY:
                    return [date(moment) for moment in times]
    return []
