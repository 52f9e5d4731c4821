"""A model file, and what `train` noted in it about the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softmargin.cli.options import EncoderUse
from softmargin.io.labelled_rows import LabelledRows, matching_rows
from softmargin.io.layout import Layout, ReadOptions
from softmargin.io.provenance import Provenance
from softmargin.io.streams import File
from softmargin.models.encoders.encoder import Encoder
from softmargin.models.file.predictor import TUNED_KINDS, read_aim, read_predictor, read_sketch
from softmargin.models.file.record import Record, open_model
from softmargin.models.model import Model
from softmargin.system.errors import OptionError


@dataclass(frozen=True, eq=False)
class SavedModel:
    path: Path
    model: Model
    is_tuned: bool
    provenance: Provenance
    sketch: NDArray[np.uint32] | None
    aim: str | None
    text: str | None  # in place of the model's own column
    first_index: int | None

    @classmethod
    def read(
        cls,
        path: Path,
        text: str | None = None,
        first_index: int | None = None,
    ) -> SavedModel:
        with open_model(path) as record:
            model, is_tuned = read_predictor(record), record.field("kind", str) in TUNED_KINDS
            provenance, sketch = Provenance.read(record, model), read_sketch(record)
            aim = read_aim(record) if is_tuned else None
            model = model if wants_cascade(record) else model.without_cascade
        return cls(
            path, provenance.spelt(model), is_tuned, provenance, sketch, aim, text, first_index
        )

    def using(self, use: EncoderUse) -> SavedModel:
        (saved,) = with_encoders([self], use)
        return saved

    @property
    def layout(self) -> Layout:
        features = self.model.features
        index = self.svmlight_index() if features.given else 0
        layout = Layout.of(features, allows_missing=self.is_tuned, first_index=index)
        if self.text and len(layout.text) != 1:
            raise OptionError("--text is for a model of one column of text.")
        return replace(layout, text=(self.text,), is_text_named=True) if self.text else layout

    def labelled_rows(self, file: File, labels: list[str], reading: ReadOptions) -> LabelledRows:
        """`labels` are the columns of labels, if they are not the model's own."""
        format = self.provenance.label_format
        format = replace(format, columns=tuple(labels) or format.columns)
        classes = getattr(self.model.decision, "classes", ())
        return matching_rows(file, self.layout, format, classes, reading)

    def svmlight_index(self) -> int:
        """Of the first feature. A guess could shift every column."""
        if self.is_tuned:
            return 0  # `train` puts index j in column j.
        if self.first_index is None:
            raise OptionError(
                f"{self.path} was saved from Python, and does not say which svmlight index its "
                "first feature has. Pass --first-index 1 as for LIBSVM, or --first-index 0 if it "
                "was trained on read_svmlight's default."
            )
        return self.first_index


def wants_cascade(record: Record) -> bool:
    """Python can switch it off after the fit, and the file then still holds its first stage."""
    parameters = record["parameters"]
    return "cascade" not in parameters or parameters.field("cascade", bool)


def with_encoders(models: Sequence[SavedModel], use: EncoderUse) -> list[SavedModel]:
    """Open each model's encoder: from a place that the user names, or else from its old one."""
    embeddings = (saved.model.features.embedding for saved in models)
    encoders = [embedding.encoder for embedding in embeddings if embedding]
    if use.encoder and not encoders:
        raise OptionError(" ".join(f"{saved.path} uses no encoder." for saved in models))
    for place in use.encoder:
        _open_matching(encoders, place)
    for encoder in encoders:
        if not encoder.is_open:
            encoder.open()
    if use.cascade:
        return list(models)
    return [replace(saved, model=saved.model.without_cascade) for saved in models]


def _open_matching(encoders: list[Encoder], place: str) -> None:
    """Two models may have different encoders, so a place need hold only one of them."""
    refusals = []
    for encoder in encoders:
        try:
            encoder.open(place)
        except ValueError as refusal:
            refusals.append(refusal)
    if len(refusals) == len(encoders):
        raise refusals[0]
