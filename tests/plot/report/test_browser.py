"""The report as a real browser renders it."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from problems import logistic_problem
from pufast import SARPUClassifier
from pufast.plot._report import render

SCRIPT = "<script>window.ran=1</script>"
HANDLER = '"><img src=x onerror="window.ran=1">'
DRIVER = "</text>$\\x{$ 年<script>ran=1</script>"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# Each page is loaded in a frame as narrow as a phone, and what it became is written out.
PROBE = """<!DOCTYPE html><meta charset="utf-8"><pre id="seen"></pre>%s<script>
onload = () => seen.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(f => {
  const page = f.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const texts = selector => all(selector).map(node => node.textContent);
  return {
    ran: "ran" in f.contentWindow, title: page.title, text: page.body.innerText,
    tags: all("*").map(node => node.localName),
    attributes: all("*").flatMap(node => [...node.attributes].map(a => [a.name, a.value])),
    pictures: all("img").map(image => [image.naturalWidth, image.width, image.alt]),
    heads: texts("#top th"), cells: texts("#top td"), sections: all("section").map(s => s.id),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  };
}));
</script>"""


@pytest.fixture(scope="module")
def page():
    data = logistic_problem(2000, propensity=lambda X: expit(3 * X[:, 3]))
    X = pd.DataFrame(data.X, columns=[SCRIPT, HANDLER, "=1+1", DRIVER])
    X["kind"] = np.where(data.X[:, 0] > 0, SCRIPT, "plain")
    rows = X.assign(id=HANDLER, note=pd.Series(["\x00\ud800" + "w" * 300] * 2000, dtype=object))
    model = SARPUClassifier(prior=0.38, propensity_features=[DRIVER], cv=3, random_state=0)
    before = matplotlib.rcParams.copy()
    page = render(
        model, X, data.s, rows=rows, id_column="id", title=f"</title>{SCRIPT}", notes=[HANDLER * 9]
    )
    assert matplotlib.rcParams.copy() == before
    return page


@pytest.fixture(scope="module")
def seen(page, tmp_path_factory):
    """The page; the same without its security policy; and that with a script let through."""
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    folder = tmp_path_factory.mktemp("browser")
    bare = re.sub('<meta http-equiv="Content-Security-Policy"[^>]*>', "", page)
    for number, text in enumerate([page, bare, bare.replace(html.escape(SCRIPT), SCRIPT)]):
        (folder / f"{number}.html").write_text(text, "utf-8")
    frames = "".join(f'<iframe src="{number}.html" width="360"></iframe>' for number in range(3))
    (folder / "probe.html").write_text(PROBE % frames)
    root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile, address = f"--user-data-dir={folder / 'profile'}", (folder / "probe.html").as_uri()
    dom = subprocess.check_output(
        [browser, *FLAGS.split(), *root, profile, address], encoding="utf-8", timeout=120
    )
    return json.loads(html.unescape(re.search('<pre id="seen">(.*?)</pre>', dom, re.DOTALL)[1]))


def test_users_text_stays_text_even_without_the_policy(seen):
    assert [frame["ran"] for frame in seen] == [False, False, True]
    for frame in seen[:2]:
        assert "script" not in frame["tags"]
        assert not [name for name, _ in frame["attributes"] if name.startswith("on")]
        assert frame["title"] == f"Hidden positives: </title>{SCRIPT}"
        assert {SCRIPT, HANDLER, DRIVER, "=1+1"} < set(frame["heads"])
        assert {SCRIPT, HANDLER} < set(frame["cells"])


def test_every_section_and_picture_is_there_and_fits_a_phone(seen):
    frame = seen[0]
    sections = "count top ranking labeling columns prior assumptions warnings"
    assert frame["sections"] == sections.split()
    assert "How many positives are hidden?" in frame["text"]
    assert len(frame["pictures"]) >= 4
    for natural, shown, alt in frame["pictures"]:
        assert natural > 300
        assert 250 < shown <= 360
        assert len(alt) > 20
    assert frame["overflow"] == 0


def test_nothing_outside_is_referenced(page, seen):
    assert not {"link", "iframe", "object", "embed", "base", "form"} & set(seen[0]["tags"])
    places = {"#" + name for name in seen[0]["sections"]}
    for name, value in seen[0]["attributes"]:
        assert name != "href" or value in places
        assert name != "src" or value.startswith("data:image/svg+xml;base64,")
    assert not re.search(r"url\(|@import|https?:", page)


def test_a_columns_name_is_text_in_the_pictures(page):
    texts = []
    for data in re.findall('base64,([^"]+)"', page):
        for node in ElementTree.fromstring(base64.b64decode(data)).iter():
            assert not node.tag.endswith("script")
            assert all(v.startswith("#") for key, v in node.items() if key.endswith("href"))
            texts.append(node.text)
    assert DRIVER in texts
