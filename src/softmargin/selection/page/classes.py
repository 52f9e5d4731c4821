"""Which classes the page shows, and in what order."""

import numpy as np

from softmargin.selection.report import ClassFigures, Report

MAX_CLASSES_IN_THE_MAP = 20


def heat_map(report: Report) -> list[tuple[ClassFigures, list[int]]]:
    """Each class that is shown, and how many of its rows were predicted as each."""
    if report.confusion_matrix is None:
        return []
    shown = np.array(_mapped_classes(report))
    counts = report.confusion_matrix[shown][:, shown].toarray().tolist()
    return [(report.classes[at], line) for at, line in zip(shown, counts, strict=True)]


def _mapped_classes(report: Report) -> list[int]:
    """All if they fit, or else the commonest confusions' with each pair side by side."""
    if len(report.classes) <= MAX_CLASSES_IN_THE_MAP:
        return list(range(len(report.classes)))
    places = {figures.label: at for at, figures in enumerate(report.classes)}
    chosen: dict[int, None] = {}
    for pair in report.confusions:
        wider = chosen | dict.fromkeys([places[pair.label], places[pair.predicted]])
        if len(wider) <= MAX_CLASSES_IN_THE_MAP:
            chosen = wider
    return list(chosen)
