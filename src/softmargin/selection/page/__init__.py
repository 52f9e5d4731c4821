"""Findings as one HTML page, which runs no script and fetches nothing.

The templates hold all the markup, and escape every value. The modules compute what they show.
"""

import base64
import hashlib
from functools import cache
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined

from softmargin.selection import rendering
from softmargin.selection.findings import Findings
from softmargin.selection.page import answers, classes, formats

__all__ = ["render", "render_tables"]


def render(findings: Findings) -> str:
    """The whole page, to be written as UTF-8."""
    sheet = resources.files(__name__).joinpath("templates", "style.css")
    style = sheet.read_text("utf-8") + formats.SHARE_RULES
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    page = _templates().get_template("page.html")
    return page.render(findings=findings, style=style, style_digest=digest)


def render_tables(tables: list[rendering.TextTable]) -> str:
    """A fragment for a notebook or another page, which has none of our styles."""
    return _templates().get_template("tables.html").render(tables=tables)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        label_text=rendering.label_text,
        commas=formats.commas,
        number=formats.number,
        one_line=formats.one_line,
        percent=formats.percent,
        plain_number=formats.plain_number,
        share_class=formats.share_class,
    )
    templates.tests.update(several=formats.is_several, real=formats.is_real)
    templates.globals.update(
        MAX_CLASSES=rendering.MAX_CLASSES,
        MAX_CONFUSIONS=rendering.MAX_CONFUSIONS,
        METRIC_NAMES=rendering.METRIC_NAMES,
        confidence_charts=answers.confidence_charts,
        estimates_chart=answers.estimates_chart,
        listed_classes=rendering.listed_classes,
        recall_charts=answers.recall_charts,
        heat_map=classes.heat_map,
    )
    return templates
