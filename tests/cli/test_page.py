"""report.html, in headless Chromium."""

import html
import json
import re
import shutil

import pytest
from campaign import Campaign
from support import run

# Runs in the page, and leaves what it saw in the title.
PROBE = """<script>
let copied;
const writeText = async (text) => { copied = text; };
Object.defineProperty(navigator, "clipboard", {value: {writeText}});
document.querySelector("button").click();
document.querySelector("main").style.width = "360px";
const main = document.querySelector("main");
const count = (selector) => document.querySelectorAll(selector).length;
document.title = JSON.stringify({
  copied,
  message: document.querySelector(".message").textContent,
  injected: count("b"),
  culprits: count(".finding[open] .culprit"),
  wrongCells: count("rect.over1, rect.over10, rect.over1000"),
  operators: count("table tr") - 1,
  overflow: main.scrollWidth - main.clientWidth,
  external: count("[src], link, [href^='http']"),
});
</script>"""


def test_page_draws_findings_copies_the_issue_and_keeps_text_as_text(tmp_path):
    browser = (
        shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("no Chromium")
    )
    out = tmp_path / "out"
    with Campaign(
        out, "--ops=core", plant="linear_expanded_bias_refused,elu_hundred_ulps"
    ) as campaign:
        campaign.finish(findings=2)
    probed = tmp_path / "probed.html"
    probed.write_text((out / "report.html").read_text() + PROBE)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/profile",
    ]
    dom = run(browser, *flags, "--dump-dom", probed.as_uri()).stdout
    seen = json.loads(html.unescape(re.search(r"<title>(.*?)</title>", dom)[1]))

    assert seen["copied"] == (out / "findings/error-linear-cpu/issue.md").read_text()
    assert '<b>refusal</b> with ``` and "quotes"' in seen["message"]
    assert (seen["injected"], seen["external"], seen["overflow"]) == (0, 0, 0)
    assert seen["culprits"] == 2
    assert seen["wrongCells"] > 0
    assert seen["operators"] == len(campaign.summary()["operators"])
