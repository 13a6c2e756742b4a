import re
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

from aucraft.calibration import Calibration
from aucraft.report import page
from aucraft.report.fit import render
from aucraft.report.results import Epoch, Member
from aucraft.workflows.figures import target_figures
from tests.report import samples

HOSTILE = '"><script>alert(1)</script> {{ 7*7 }} $\\frac{$ id="a" url(#b) &amp; 日本語'


class Parsed(HTMLParser):
    """What a reader sees, and the tags and attributes behind it."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces = [], [], []
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if self.tags[-1:] != ["style"]:
            self.pieces.append(data)


@pytest.fixture(scope="module")
def html():
    return render(samples.results(members=samples.members()))


def test_it_leads_with_the_result_and_says_what_was_done(html):
    target, text = samples.target(), Parsed(html).text
    assert f"above a negative {target.auroc:.0%} of the time" in text[:200]
    for value in (
        target.auroc,
        *target.auroc_interval,
        target.average_precision,
        *target.average_precision_interval,
    ):
        assert f"{value:.3f}" in text
    for words in (
        "NR-AhR is 1, which holds for 80 of 800 test rows (10%)",
        "neither for training nor for selection",
        "Best F1 on validation",
        "an identifier",
        "the SMILES is empty 17, 902, 4411",
        "+0.013",
    ):
        assert words in text
    assert "optimistic" not in text
    assert Parsed(html).tags.count("svg") == 4


def test_it_is_one_offline_file_whose_charts_share_no_ids(html):
    assert not re.search(r"https?:|<script|<link|src=|@import", html)
    ids = [value for name, value in Parsed(html).attributes if name == "id"]
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:url\(|href=")#([^)"]+)', html)) <= set(ids)


def test_the_callers_matplotlib_settings_neither_matter_nor_change(html):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "lines.marker": "x"}):
        assert render(samples.results(members=samples.members())) == html
        assert matplotlib.rcParams["font.size"] == 30


def test_validation_figures_are_called_optimistic():
    text = Parsed(render(samples.results(figures_from="valid", history=[]))).text
    assert "These figures are optimistic" in text
    assert "neither for training" not in text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shift": 0}, "do not show that the model beats chance"),
        ({"shift": -2}, "worse than chance"),
        ({"rate": 0.005}, "fewer than 20 positives"),
        ({"rate": 0}, "cannot score it"),
        ({"rate": 0}, "the threshold are guesses"),
        ({"rows": 0}, "0 of 0 test rows"),
    ],
)
def test_a_weak_result_is_not_dressed_up(options, words):
    text = Parsed(render(samples.results({"y": samples.target(**options)}, history=[]))).text
    assert words in text
    assert not re.search(r"\b(None|nan)\b", text)


@pytest.mark.parametrize("others", [[], ["b"]])
def test_users_text_stays_text(others):
    targets = {name: samples.target(100, positive=HOSTILE) for name in [HOSTILE, *others]}
    data = {
        "source": HOSTILE + "\udcff\x1b",
        "columns": {HOSTILE: HOSTILE},
        "left_out": {HOSTILE: HOSTILE},
        "set_aside": [{"row": 1, "reason": HOSTILE}],
        "notes": [HOSTILE],
        "warnings": [HOSTILE] * 4,
    }
    history = samples.history(HOSTILE) + samples.history("_other")
    html = render(samples.results(targets, data, history=history, members=[Member(name=HOSTILE, weight=1)]))
    parsed = Parsed(html.encode().decode())
    assert "script" not in parsed.tags
    assert parsed.text.count(HOSTILE) == parsed.text.count("alert(1)") >= 15
    assert "\\udcff\\x1b" in parsed.text


def test_text_in_a_chart_is_never_mathtext():
    figure, axes = page.new_axes(12)
    axes.barh([HOSTILE, "$x^2$"], [1, 2])
    axes.set_title(HOSTILE)
    parsed = Parsed(page.inline_svg(figure, HOSTILE))
    assert parsed.text.count(HOSTILE) == 2
    assert "$x^2$" in parsed.text
    assert ("aria-label", HOSTILE) in parsed.attributes
    assert "script" not in parsed.tags


def test_hundreds_of_targets_and_thousands_of_rows_set_aside_make_a_small_page():
    kinds = [samples.target(100), samples.target(100, shift=0), samples.target(100, rate=0)]
    targets = {f"assay-{index}.": kinds[index % 3] for index in range(617)}
    aside = [{"row": row, "reason": f"bad cell {row}" if row % 2 else "no label"} for row in range(20_000)]
    html = render(samples.results(targets, {"set_aside": aside}))
    text = Parsed(html).text
    assert len(html) < 600_000
    assert all(name in text for name in targets)
    for words in ("Over 412 targets", "206 of the 412", "205 more targets", "9,960 more", "9,801 more rows"):
        assert words in text


def test_undefined_figures_everywhere_still_make_a_page():
    empty = target_figures([np.nan], [0], Calibration.fit([], []))
    history = [Epoch(epoch=1, loss="ce", steps=1, train_seconds=0, train_loss=np.nan, kept=True)]
    results = samples.results(
        {"a": empty, "b": empty}, history=history, valid_score=None, members=samples.members()
    )
    text = Parsed(render(results)).text
    assert "cannot score it" in text
    assert not re.search(r"\b(None|nan)\b", text)


def test_only_none_is_0_and_only_all_is_100_percent():
    shares = [0, 0.00004, 0.052, 0.5, 0.95, 0.9996, 1]
    assert [page.percent(share) for share in shares] == [
        "0%",
        "0.004%",
        "5.2%",
        "50%",
        "95%",
        "99.96%",
        "100%",
    ]
