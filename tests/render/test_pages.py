"""Reports as pages, JSON and terminal text, with names that must stay text in all of them."""

import csv
import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import fewvote as fv
from fewvote.data.files.tables import read_table
from tests.helpers.commands import run

NAMES = ["<img src=x>", "[/b]\x1b[2J", "$\\no{$", "=1+'\");--", "{{7*7}}猫", "unbroken_" * 12]
CLASSES = np.array(NAMES[:3])
PICTURES = {"shrink": 4, "unmeasured shrink": 1, "blend": 4, "unmeasured blend": 1, "study": 5, "compare": 0}


@pytest.fixture(scope="module")
def reports(split):
    y = CLASSES[split.y]
    y_new = CLASSES[split.y_new]
    forest = RandomForestClassifier(len(NAMES), random_state=0).fit(split.X, y)
    profile = fv.DecisionProfile(fv.DecisionProfile.from_models(forest, split.X_new).proba, forest.classes_, NAMES)
    models = dict(zip(NAMES[::5], [GaussianNB(), DecisionTreeClassifier()], strict=True))
    return {
        "shrink": fv.shrink(forest, split.X, y, validation=(split.X_new, y_new), method="first").report_,
        "unmeasured shrink": fv.shrink(forest, split.X, y, method="first").report_,
        "blend": fv.blend(profile, y_new, cv=2).report_,
        "unmeasured blend": fv.blend(profile).report_,
        "study": fv.study(models, split.X, y, rules=["mean"], n_folds=2, n_repeats=1).report_,
        "compare": fv.compare_pruners(None, profile, y_new, methods=["brier"], sizes=[2]),
    }


@pytest.fixture(scope="module")
def pages(reports):
    return {kind: report.to_html() for kind, report in reports.items()}


def picture_texts(page):
    pictures = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    return {text for svg in pictures for text in ElementTree.fromstring(b64decode(svg)).itertext()}


@pytest.mark.parametrize("kind", PICTURES)
def test_every_form_leads_with_the_decision(kind, reports, pages):
    report = reports[kind]
    assert unescape(re.search("<h1>(.*)</h1>", pages[kind])[1]) == report.headline
    assert f"<title>fewvote {report.job}</title>" in pages[kind]
    assert "".join(repr(report).split()).startswith("".join(report.headline.split()))
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False)) == report.to_dict()
    assert "\x1b" not in pages[kind] + repr(report)


@pytest.mark.parametrize(("kind", "count"), [("shrink", 3), ("blend", 5), ("unmeasured blend", 5)])
def test_names_stay_text(kind, count, reports, pages):
    shown = {name.replace("\x1b", r"\x1b") for name in NAMES[:count]}
    assert shown <= set(map(unescape, re.findall("<td>([^<]*)</td>", pages[kind])))
    assert shown <= picture_texts(pages[kind])
    assert all(name in repr(reports[kind]) for name in shown)


def test_a_notebook_gets_the_same_article_and_keeps_its_own_style(reports, pages):
    style, article = reports["unmeasured blend"]._repr_html_().split("</style>")
    assert article.strip() in pages["unmeasured blend"]
    assert all(".fewvote" in selector for selector in re.findall(r"([^{}]*)\{[^{}]*\}", style))


def test_threads_draw_the_same_page_and_leave_matplotlib_alone(reports, pages):
    before = matplotlib.rcParams["svg.fonttype"]
    with ThreadPoolExecutor(4) as threads:
        drawn = set(threads.map(lambda _: reports["unmeasured blend"].to_html(), range(4)))
    assert (drawn, matplotlib.rcParams["svg.fonttype"]) == ({pages["unmeasured blend"]}, before)


def output_of(*arguments):
    return run(arguments).stdout


@pytest.mark.parametrize(
    "command",
    [
        "shrink --example iris --trees 4 --method first",
        "study --example iris --folds 2 --repeats 1 --rule mean",
        "blend votes.csv",
    ],
)
def test_json_is_the_reports_dict(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(np.random.default_rng(0).choice(["no", "yes"], (30, 3)), columns=NAMES[:3]).to_csv("votes.csv")
    paged = []
    monkeypatch.setattr("fewvote.render.base.Report.to_html", lambda report, _: paged.append(report))
    assert json.loads(output_of(*command.split(), "--json", "--report", "page.html")) == paged[0].to_dict()


def test_names_stay_text_from_table_to_table(split, tmp_path):
    data = str(tmp_path / "it's [1].csv")
    model = str(tmp_path / "m.fewvote")
    classes = np.array(NAMES[1:4])
    pd.DataFrame(split.X[:, :5], columns=NAMES[1:]).assign(**{NAMES[0]: classes[split.y]}).to_csv(data, index=False)
    printed = output_of("shrink", data, "--target", NAMES[0], "--trees", "4", "--method", "first", "--out", model)
    assert "\x1b" not in printed
    assert fv.load(model).input_columns.names == NAMES[1:]
    for suffix in ("csv", "parquet"):
        output_of("predict", model, data, "--proba", "--out", str(tmp_path / f"it's.{suffix}"))
    table = read_table(tmp_path / "it's.parquet")
    assert set(table.text(table.names[0])) == set(classes)
    with (tmp_path / "it's.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert {row[0] for row in rows} == {*NAMES[1:3], "'" + NAMES[3]}
    assert not any(name.startswith("=") for name in header)


# Each page opens in a frame as wide as a phone, which is narrower than Chromium's window can be.
PROBE = """<body><script>
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(details => details.open = true);
  return {
    pictures: all("img").map(image => image.naturalWidth > 0),
    width: page.documentElement.scrollWidth,
    external: all("script, link, [href], [src]:not([src^='data:'])").length
      + frame.contentWindow.performance.getEntriesByType("resource").length,
    hidden_figures: all("td:nth-child(2)").filter(cell => cell.getBoundingClientRect().right > 360).length,
  };
}));
</script>"""
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync
--disable-component-update --hide-scrollbars --allow-file-access-from-files --dump-dom"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_pages_on_a_phone(pages, tmp_path):
    for kind, page in pages.items():
        (tmp_path / f"{kind}.html").write_text(page, "utf-8")
    probe = tmp_path / "probe.html"
    probe.write_text(PROBE + "".join(f'<iframe width="360" src="{kind}.html"></iframe>' for kind in pages))
    flags = [*FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    result = subprocess.run(["chromium", *flags, probe.as_uri()], capture_output=True, text=True, timeout=120)
    found = dict(zip(pages, json.loads(re.search("<body>(.*)</body>", result.stdout)[1]), strict=True))
    assert found == {
        kind: {"pictures": [True] * count, "width": 360, "external": 0, "hidden_figures": 0}
        for kind, count in PICTURES.items()
    }
