import html
import re

import pytest

from linkdet.report.html import render_html
from linkdet.report.junit import render_junit
from linkdet.report.markdown import render_markdown
from linkdet.report.run_lines import RunLines


def terminal_text(report):
    run = RunLines(verbose=True)
    lines = [line for case in report.cases for line in run.of_case(case)]
    return "\n".join(text for text, _ in [*lines, *run.of_ending(report)])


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
