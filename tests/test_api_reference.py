"""docs/api.md is current, and the docstrings that it comes from are complete."""

import inspect
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest
from problems import blobs
from texts import tagged

import softmargin
from softmargin import text

TOOL = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "api_reference.py"))
ENTRIES = {name: entry for name, entry in TOOL["ENTRIES"].items() if callable(entry)}


def documented(name, seen=()):
    """The words of a docstring, and of those that it refers to for the rest."""
    docstring = ENTRIES[name].__doc__
    words = set(re.findall(r"\w+", docstring))
    for other in set(re.findall(r"`(\w+)`", docstring)) & ENTRIES.keys() - {name, *seen}:
        words |= documented(other, (name, *seen))
    return words


def test_the_page_is_current():
    is_current = TOOL["PAGE"].read_text(encoding="utf-8") == TOOL["page"]()
    assert is_current, "docs/api.md is out of date. Run: .venv/bin/python tools/api_reference.py"


# PathSearchCV has scikit-learn's constructor.
@pytest.mark.parametrize("name", sorted(ENTRIES.keys() - {"PathSearchCV"}))
def test_every_parameter_and_method_is_described(name):
    entry = ENTRIES[name]
    if entry not in TOOL["RESULTS"]:
        in_module = re.findall(r"\w+", inspect.getmodule(entry).__doc__)
        assert inspect.signature(entry).parameters.keys() <= {*documented(name), *in_module}
    if inspect.isclass(entry):
        assert [name for name, own in TOOL["methods"](entry).items() if not own.__doc__] == []


@pytest.mark.parametrize(
    "name", [n for n in (*softmargin.__all__, *text.__all__) if n[0].isupper()]
)
def test_every_fitted_attribute_is_described(name):
    X, y = blobs()
    data = pd.DataFrame(X).add_prefix("x"), y
    model = ENTRIES[name]().fit(*(tagged(20) if re.search("Text|Vectorizer", name) else data))
    fitted = {own for own in dir(model) if re.fullmatch(r"[a-z]\w*_", own) and hasattr(model, own)}
    assert fitted <= documented(name)
