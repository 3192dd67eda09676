import html
import re

import pytest

from linkdet.report.groups import Groups
from linkdet.report.html import render_html
from linkdet.report.junit import render_junit
from linkdet.report.markdown import render_markdown
from linkdet.report.terminal import case_lines, summary_lines


def terminal_text(report):
    shown = Groups()
    lines = [line for case in report.cases for line in case_lines(case, shown=shown)]
    return "\n".join(text for text, _ in [*lines, *summary_lines(report)])


RENDERERS = {
    "terminal": terminal_text,
    "markdown": lambda report: render_markdown(report, 65_535),
    "html": lambda report: html.unescape(re.sub("<[^>]*>", "", render_html(report))),
    "junit": lambda report: html.unescape(render_junit(report)),
}


@pytest.fixture(params=RENDERERS)
def render(request):
    """Each renderer in turn, giving the text that a reader sees."""
    return RENDERERS[request.param]
