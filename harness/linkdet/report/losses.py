"""What was taken out of the comparison. Code looks at a loss's kind and subject, never its text."""

from enum import Enum

from msgspec import Struct


class LossKind(str, Enum):
    # These end a case. The subject of FAILED and HUNG tells one failure from another.
    DECLARED = "declared"
    UNSUPPORTED = "unsupported"
    REJECTED = "rejected"
    MISSING_TOOL = "missing-tool"
    MISSING_GPU_TOOL = "missing-gpu-tool"
    NOT_KEPT = "not-kept"
    FAILS_BY_DESIGN = "fails-by-design"
    FAILED = "failed"
    HUNG = "hung"
    ERROR = "error"
    UNFINISHED = "unfinished"
    # The subject is a part of a bundled case's link.
    LEFT_OUT = "left-out"
    # The linked program was not run. The subject is "run", or a tool of compute-sanitizer.
    NOT_RUN = "not-run"
    # The subject is a condition, or "condition=value".
    REFUSED = "refused"
    NOT_APPLIED = "not-applied"
    MACHINE = "machine"
    # linkdet's own helpers may have spoilt a call.
    SPOILT = "spoilt"
    # The subject is an output, if the mask has one.
    MASK = "mask"
    LIMIT = "limit"


# These keep a condition, or one of its values, from being used.
UNUSABLE = (LossKind.REFUSED, LossKind.NOT_APPLIED, LossKind.MACHINE)
TOOLS = (LossKind.MISSING_TOOL, LossKind.MISSING_GPU_TOOL)


class Loss(Struct, frozen=True):
    kind: LossKind
    subject: str = ""
    why: str = ""
