"""Doing to a model file all that a user might. A forged one must be refused clearly, or work."""

import io
import traceback
import warnings
from contextlib import contextmanager, redirect_stdout, suppress

import numpy as np
from saved_models import METHODS, TEXTS
from scipy import sparse

import softmargin
from softmargin.cli.inspection import inspect
from softmargin.cli.prediction import Request, ResultColumns
from softmargin.cli.saved import SavedModel
from softmargin.io.frames import frame_table
from softmargin.io.layout import Layout
from softmargin.io.libsvm_models import export_model, suitable_format
from softmargin.io.tables import RowWriter
from softmargin.models.answering import Demands


@contextmanager
def refusable(naming=""):
    """Allow a ValueError that was put into words by us, and not by NumPy or Python."""
    try:
        yield
    except ValueError as error:
        *_, last = traceback.extract_tb(error.__traceback__)
        is_ours = "softmargin" in last.filename or last.filename.endswith("validation.py")
        if not (is_ours and last.line.startswith("raise") and naming in str(error)):
            raise


def is_working_model(path):
    """Other files are written beside it."""
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        for as_json in (False, True):
            with refusable(path.name):
                inspect(path, 3, as_json)
        saved = model = None
        with refusable(path.name):
            saved = SavedModel.read(path)
        with refusable(path.name):
            model = softmargin.load(path)
        if saved:
            _use_as_commands_do(saved.model, path.with_suffix(".txt"))
        if model is not None:
            _use_as_programs_do(model, saved and saved.model.features)
            model.save(path.with_suffix(".again"))
            softmargin.load(path.with_suffix(".again"))
    return model is not None


def _use_as_commands_do(model, exported):
    with refusable():
        export_model(model, exported, suitable_format(model), first_index=1)
    label = getattr(model.decision, "classes", [None])[0]
    for top_k, demands in [(None, Demands()), (2, Demands()), (None, Demands(0.9, {label: 0.5}))]:
        with refusable():
            as_json = top_k is None
            results = ResultColumns(
                model, Request([], top_k, bool(top_k), demands, as_json, 1), False
            )
            columns = results.columns(_inputs_for(model.features))
            assert {len(column) for column in columns} == {len(TEXTS)}
            RowWriter(io.BytesIO(), results.names, "jsonl" if as_json else "csv").write(columns)


def _use_as_programs_do(model, features):
    repr(model)
    for name in dir(model):
        if name.endswith("_") and not name.startswith("_"):
            getattr(model, name, None)
    if getattr(model, "input", "content") != "content":
        return  # It reads files.
    if hasattr(model, "n_features_in_"):
        rows = _matrix(model.n_features_in_)
    else:
        rows = _rows_for(features) if features else [*TEXTS[1:], b"bytes"]
    for name in METHODS:
        with refusable(), suppress(UnicodeDecodeError):
            if hasattr(model, name):
                result = getattr(model, name)(rows)
                assert (len(result) if type(result) is list else result.shape[0]) == len(TEXTS)
    calls = {"top_terms": (), "likely_mislabelled": (), "abstention": (0.9,), "explain": TEXTS[:1]}
    for name, arguments in calls.items():
        with refusable():
            if hasattr(model, name):
                repr(getattr(model, name)(*arguments))


def _inputs_for(features):
    if features.columns:
        return Layout.of(features).inputs(frame_table(_rows_for(features)))
    return features.rows(_rows_for(features))


def _rows_for(features):
    if features.given:
        return _matrix(features.given)
    texts = dict.fromkeys(features.text.columns or ["text"], TEXTS) if features.text else {}
    return texts | {column.name: np.arange(len(TEXTS)) for column in features.columns}


def _matrix(width):
    rows = np.arange(len(TEXTS))
    return sparse.csr_array((rows + 1.0, (rows, rows * (width - 1) // 3)), (len(rows), width))
