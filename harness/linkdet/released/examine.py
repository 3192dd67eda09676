"""The first release's name for one argument."""

from collections.abc import Callable

from linkdet.binary.blob import Blob
from linkdet.explain.diagnose import examine
from linkdet.explain.pair.byte_counts import ByteCounts
from linkdet.explain.structure.layout import Layout
from linkdet.report.explanation import Explanation


class Examination(examine.Examination):
    def __init__(
        self, a: Layout, b: Layout, census: ByteCounts, nested: Callable[[Blob, Blob], Explanation]
    ) -> None:
        super().__init__(a, b, census, nested)
