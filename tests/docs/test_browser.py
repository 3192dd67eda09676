"""The HTML report in a real browser, on a desktop's screen and on a phone's."""

import json
import re
import subprocess

import pytest
from scripts.report_picture import BROWSER

from linkdet.report.html import render_html
from linkdet.report.load import load_report
from reports import noisy_report
from support import ROOT, need

# The report allows no script, so a page around it measures it.
FRAME = """<script>
function measure(frame) {
  const page = frame.contentDocument;
  const boxes = query => [...page.querySelectorAll(query)].map(e => e.getBoundingClientRect());
  const [left, right] = boxes(".hex pre");
  document.body.textContent = "RESULT" + JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    causes: boxes(".map .cause").filter(box => box.width >= 3 && box.height > 0).length,
    side_by_side: Boolean(left) && left.top === right.top,
    planted: [...page.querySelectorAll("b")].filter(e => e.textContent === "x").length,
  }) + "RESULT";
}
</script>
<iframe src="report.html" style="width: WIDTHpx; border: 0" onload="measure(this)"></iframe>"""


def measured(folder, report, width):
    (folder / "report.html").write_text(render_html(report), "utf-8")
    (folder / "frame.html").write_text(FRAME.replace("WIDTH", str(width)))
    options = ["--allow-file-access-from-files", "--dump-dom", (folder / "frame.html").as_uri()]
    command = [need(BROWSER[0]), *BROWSER[1:], *options]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(re.search(r"RESULT({.*})RESULT", page)[1])


@pytest.mark.parametrize(("width", "side_by_side"), [(1280, True), (360, False)])
def test_a_real_report_fits_the_screen(tmp_path, width, side_by_side):
    report = load_report(ROOT / "tests/stored/reports-5b2345f/shard-1")
    seen = measured(tmp_path, report, width)
    assert (seen["overflow"], seen["side_by_side"]) == (0, side_by_side)
    assert seen["causes"] > 0


def test_the_linkers_text_stays_text_on_a_narrow_screen(tmp_path):
    seen = measured(tmp_path, noisy_report(), 360)
    assert (seen["overflow"], seen["planted"]) == (0, 0)
