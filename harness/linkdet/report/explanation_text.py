"""An explanation as rows of plain text, shared by `explain`, the terminal and annotations."""

from linkdet.report.explanation import Cause, Echo


def explanation_rows(
    cause: Cause | None, echoes: list[Echo], notes: list[str]
) -> list[tuple[str, str]]:
    rows = [("cause", cause.summary), *(("", line) for line in cause.details)] if cause else []
    if echoes:
        rows.append(("echo", ", ".join(f"{echo.what} ({echo.bytes:,} bytes)" for echo in echoes)))
    return rows + [("note", note) for note in notes]
