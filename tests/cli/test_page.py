"""report.html, in headless Chromium."""

import html
import json
import re
import shutil

import pytest
from campaign import Campaign
from support import ELU, opdrift, report, run, write_program

# Runs in the page, and leaves what it saw in the title.
PROBE = """<script>
let copied;
const writeText = async (text) => { copied = text; };
Object.defineProperty(navigator, "clipboard", {value: {writeText}});
const card = document.querySelector(".message").closest("details");
card.querySelector(".actions button").click();
document.querySelector("main").style.width = "360px";
const main = document.querySelector("main");
const count = (selector) => document.querySelectorAll(selector).length;
document.title = JSON.stringify({
  copied,
  message: document.querySelector(".message").textContent,
  injected: count("b"),
  culprits: count(".finding[open] .culprit"),
  wrongCells: count("rect.over1, rect.over10, rect.over1000"),
  operators: count("#operators tr") - 1,
  overflow: main.scrollWidth - main.clientWidth,
  external: count("[src], link, [href^='http']:not(a[rel=noreferrer])"),
});
</script>"""


def probe(out, script, tmp_path):
    browser = (
        shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("no Chromium")
    )
    probed = tmp_path / "probed.html"
    probed.write_text((out / "report.html").read_text() + script)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/profile",
    ]
    dom = run(browser, *flags, "--dump-dom", probed.as_uri()).stdout
    return json.loads(html.unescape(re.search(r"<title>(.*?)</title>", dom)[1]))


def test_page_draws_findings_copies_the_issue_and_keeps_text_as_text(tmp_path):
    out = tmp_path / "out"
    with Campaign(
        out, "--ops=core", plant="linear_expanded_bias_refused,elu_hundred_ulps"
    ) as campaign:
        campaign.finish(findings=2)
    seen = probe(out, PROBE, tmp_path)

    assert seen["copied"] == (out / "findings/error-linear-cpu/issue.md").read_text()
    assert '<b>refusal</b> with ``` and "quotes"' in seen["message"]
    assert (seen["injected"], seen["external"], seen["overflow"]) == (0, 0, 0)
    assert seen["culprits"] == 2
    assert seen["wrongCells"] > 0
    assert seen["operators"] == len(campaign.summary()["operators"])


INDEX_PROBE = """<script>
const form = document.forms.filters;
const shown = () => [...document.querySelectorAll("#index tbody tr:not([hidden])")];
const column = (i) => shown().map((row) => row.cells[i].textContent);
const set = (name, value) => {
  form.elements[name].value = value;
  form.elements[name].dispatchEvent(new Event("change", {bubbles: true}));
  return shown().length;
};
const seen = {all: shown().length, open: document.querySelectorAll("details[open]").length};
seen.counts = [set("kind", "gradient"), set("backend", "cuda"), set("status", "known")];
seen.cards = document.querySelectorAll("details:not([hidden])").length;
form.reset();
seen.none = set("search", "no such words");
set("search", "");
seen.operators = [...form.elements.operator.options].map((option) => option.value);
const header = document.querySelectorAll("#index th button")[2];
header.click();
seen.first = column(2)[0];
header.click();
seen.last = column(2)[0];
shown()[0].querySelector("a").click();
seen.opened = document.querySelector(location.hash).open;
seen.links = [...new Set([...document.querySelectorAll("[rel=noreferrer]")].map((a) => a.href))];
document.title = JSON.stringify(seen);
</script>"""


def test_index_of_500_findings_sorts_and_filters(tmp_path):
    _, folder = report(write_program(tmp_path / "a.ops", *ELU), tmp_path, plant="elu_hundred_ulps")
    model = json.loads((folder / "finding.json").read_text())
    out, empty = tmp_path / "out", tmp_path / "empty"
    with Campaign(empty, "--ops=relu") as campaign:
        campaign.finish(programs=1)
    shutil.copytree(empty, out)
    for i in range(500):
        finding = {
            **model,
            "kind": "gradient" if i % 2 else "output",
            "backend": "cuda" if i % 5 == 0 else "cpu",
        }
        if i % 25 == 0:
            upstream = "https://example.com/1" if i else "javascript:x"
            finding.update(known_issue=f"k{i}", upstream=upstream)
        (out / f"findings/f{i}").mkdir(parents=True)
        (out / f"findings/f{i}/finding.json").write_text(json.dumps({**finding, "key": f"k{i}"}))
    assert opdrift("merge", empty, "--out", out).returncode == 1
    seen = probe(out, INDEX_PROBE, tmp_path)

    assert (seen["all"], seen["open"], seen["none"]) == (500, 5, 0)
    assert (seen["counts"], seen["cards"]) == ([250, 50, 10], 10)
    assert (seen["first"], seen["last"], seen["opened"]) == ("gradient", "output", True)
    assert (seen["operators"], seen["links"]) == (["", "elu"], ["https://example.com/1"])
