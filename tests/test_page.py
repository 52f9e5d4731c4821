"""The report page, read back with an HTML parser."""

import base64
import hashlib
import re
import subprocess
import sys
import unicodedata
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softmargin.models.features import Term
from softmargin.selection import evaluate_predictions
from softmargin.selection.findings import Answers, Case, Findings
from softmargin.selection.page import render

BARE = Findings("data.csv", {}, None, None, [], {})


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))
        if tag == "meta":
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


def page_of(findings):
    parser = Parser()
    parser.feed(render(findings).encode().decode())
    return parser.tree.close()


def words(element):
    return "".join(element.itertext())


def sections(findings):
    return {words(part.find("h2")): part for part in page_of(findings).iter("section")}


def cells(table):
    return [[words(cell) for cell in row] for row in table.iter("tr")]


def points(figure):
    """In the units of the axes, as their labels give them."""
    path = figure.findall(".//path")[-1].get("d")
    places = np.array(re.findall(r"[ML]([-\d.]+) ([-\d.]+)", path), float)
    found = []
    for at, (side, anchor) in enumerate([("x", "middle"), ("y", "end")]):
        labels = figure.findall(f".//text[@text-anchor='{anchor}']")
        ticks = [float(re.sub("[%,]", "", label.text)) for label in labels]
        line = np.polyfit([float(label.get(side)[:-1]) for label in labels], ticks, 1)
        found.append(np.polyval(line, places[:, at]))
    return np.column_stack(found)


def judged(truth, predicted, confidence=None, **options):
    report = evaluate_predictions(truth, predicted, **options)
    columns = (np.fromiter(column, object) for column in (truth, predicted))
    return replace(BARE, report=report, answers=Answers(*columns, confidence))


def naming(name):
    """Findings with the name in every place that holds a user's words."""
    case = Case(name, name, name, [name, name], 0.5)
    return replace(
        judged([name + "a", name + "b"] * 20, [name + "a"] * 40, np.linspace(0.5, 1, 40)),
        data=name,
        facts={name: name},
        notes=[name],
        worst_errors=[case],
        suspects=[case],
        top_terms={name: [Term(name, 1, "words", name), Term(name, 1, "characters", None)]},
        settings={name: 1},
        aim=name,
        trials=[({name: 1}, 0.5), ({name: name}, 0.4)],
    )


def test_the_page_stands_alone_under_a_strict_policy():
    page = page_of(naming("x"))
    policy = page.find(".//meta[@http-equiv='Content-Security-Policy']").get("content")
    (style,) = page.iter("style")
    digest = base64.b64encode(hashlib.sha256(style.text.encode()).digest()).decode()
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert not re.search(r"url\(|@import", style.text)
    for element in page.iter():
        assert element.tag != "script"
        assert not {"style", "src", "href"} & element.attrib.keys()


PIECES = ["<b>", "</title>", "<!--", "&lt;", '"', "'", "\x00", "\x1b", "\u202e", "\ud800", "א", "x"]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join))
def test_names_stay_text(name):
    def skeleton(page):
        return [(part.tag, part.attrib) for part in page.iter() if part.tag != "bdi"]

    page = page_of(naming(name))
    assert skeleton(page) == skeleton(page_of(naming("x")))
    assert not {unicodedata.category(c) for c in words(page) if c != "\n"} & {"Cc", "Cf", "Cs"}
    if name.isprintable():
        assert words(page.find(".//h1")) == name
        assert (page.find(".//h1/bdi") is None) == name.isascii()


def test_long_names_are_shortened():
    assert len(render(naming("x" * 20_000))) < len(render(naming("x"))) + 6000


@pytest.mark.parametrize(
    ("wrong", "title", "verdict"),
    [
        (10, "90.0%", "clearly better"),
        (48, "52.0%", "do not show"),
        (90, "10.0%", "worse than the baseline"),
    ],
)
def test_the_headline_judges_by_the_interval(wrong, title, verdict):
    truth = np.arange(100) % 2
    findings = judged(truth, truth ^ (np.arange(100) < wrong))
    headline = words(sections(findings)[f"Right on {title} of 100 test rows"])
    assert verdict in headline
    assert "expect {:.1%} to {:.1%}".format(*findings.report.interval) in headline


@pytest.mark.parametrize(
    ("wrong", "right", "loss"), [(1, ">99.9%", "<0.1%"), (2305, "77.0%", "23.0%")]
)
def test_rounding_neither_flatters_nor_contradicts(wrong, right, loss):
    findings = judged(np.zeros(10_000, int), 1 * (np.arange(10_000) < wrong))
    assert f"is {loss}." in words(sections(findings)[f"Right on {right} of 10,000 test rows"])


def test_classes_and_confusions_are_counted():
    found = sections(judged(list("aaaabbc"), list("aabbbaa")))
    assert [row[:5] for row in cells(found["By class"])[1:]] == [
        ["a", "4", "50.0%", "50.0%", "50.0%"],
        ["b", "2", "33.3%", "50.0%", "40.0%"],
        ["c", "1", "–", "0.0%", "0.0%"],
    ]
    assert cells(found["Confusions"].find(".//table"))[1:] == [
        ["a", "1", "2", "2", ""],
        ["b", "2", "1", "1", ""],
        ["c", "3", "1", "", ""],
    ]


def test_confidence_charts_keep_equally_sure_rows_together():
    hits = np.r_[np.arange(100) < 60, np.arange(100) < 90]
    findings = judged([1] * 200, hits * 1, np.repeat([0.7, 0.95], 100))
    precision, reliability = page_of(findings).iter("figure")
    np.testing.assert_allclose(points(precision), [[50, 90], [100, 75]], atol=0.1)
    np.testing.assert_allclose(points(reliability), [[70, 60], [95, 90]], atol=0.1)
    assert "The surest 50% (from a probability of 95.0%) are 90.0% right" in words(precision)


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1, -1e6, 1e40])
def test_estimates_are_plotted_where_they_lie(scale):
    pairs = np.sort(np.random.default_rng(0).normal(3, size=(50, 2)), axis=0) * scale
    (figure,) = page_of(judged(*pairs.T, task="regression")).iter("figure")
    np.testing.assert_allclose(
        np.sort(points(figure) / scale, axis=0), pairs / scale, rtol=0, atol=0.02
    )


@pytest.mark.parametrize("constant", [0.0, 2.5, -4.0])
def test_one_exact_estimate_is_a_page(constant):
    page = page_of(judged([constant], [constant], task="regression"))
    assert "too few rows for an interval" in words(page)
    np.testing.assert_allclose(points(page.find(".//figure")), constant, atol=0.01)


def test_several_labels():
    findings = judged([["a", "b"], ["a"], []], [["a", "c"], ["a"], []])
    found = sections(replace(findings, worst_errors=[Case("line 2", "hi", ["a", "b"], [], None)]))
    assert "Micro F1 of 66.7% on 3 test rows" in found
    assert cells(found["Confusions"].find("details"))[1:] == [["b", "c", "1"]]
    assert "Label a, b Predicted none" in " ".join(words(found["Worst errors"]).split())


def test_trials_show_how_they_differ():
    chosen = {"C": 2.0, "loss": "hinge"}
    trials = [(chosen | {"C": 0.5}, 0.8), (chosen, 0.9)]
    found = sections(replace(BARE, settings=chosen, trials=trials, aim="accuracy"))
    assert cells(found["Settings"])[1:] == [
        ["C = 0.5", "0.8000", ""],
        ["The chosen settings", "0.9000", ""],
    ]


def test_what_is_empty_is_left_out():
    assert list(sections(replace(BARE, top_terms={"a": []}))) == ["Not tested"]
    assert "Confusions" not in sections(judged([0, 1], [0, 1]))


def test_many_classes_and_rows_make_a_small_page():
    random = np.random.default_rng(0)
    truth, noise = random.integers(1000, size=(2, 100_000))
    predicted = np.where(truth == 700, 900, np.where(noise < 300, noise, truth))
    terms = {label: [Term("something", 1, "words", None)] * 10 for label in range(1000)}
    findings = replace(judged(truth, predicted, random.random(100_000)), top_terms=terms)
    assert len(render(findings)) < 600_000
    found = sections(findings)
    assert len(cells(found["By class"].find("details"))) == 1001
    heat = cells(found["Confusions"].find(".//table"))
    assert len(heat) <= 21
    assert heat[1][:4] == ["700", "1", "", str((truth == 700).sum())]
    assert len(render(judged(truth, predicted + 0.5))) < 60_000


def test_scikit_learn_is_not_loaded():
    code = "import sys, softmargin.selection.page; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_jinja_is_loaded_only_for_html():
    code = """
import sys
from softmargin.selection import evaluate_predictions
report = evaluate_predictions([0, 1], [0, 0])
assert report.to_text() and "jinja2" not in sys.modules
assert report.to_html() and "jinja2" in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
