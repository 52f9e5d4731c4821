"""The options that several commands share."""

import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, validators

from softmargin.system.errors import OptionError

if TYPE_CHECKING:
    from softmargin.io.roles import ColumnChoice
    from softmargin.models.answering import Demands

Positive = Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1e100))]
Finite = Annotated[float | None, Parameter(validator=validators.Number(gt=-1e100, lt=1e100))]
Count = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lt=2**31))]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))]
UNITS = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
Fraction = Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1))]
InputFormat = Literal[
    "csv", "jsonl", "parquet", "xlsx", "arff", "svmlight", "fasttext", "prefixed", "folder", "lines"
]


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
class Reading:
    input_format: InputFormat | None = None
    """The data's format, if its name and content do not show it. TSV is csv."""
    encoding: str | None = None
    """The text encoding, such as cp1252."""
    date_order: Literal["dmy", "mdy"] | None = None
    """How to read a date such as 01/02/2024."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    sheet: str | None = None
    """The sheet of a workbook."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether the first row names the columns, if its cells do not show it."""
    quote: str | None = None
    """The character around quoted cells, if it is not the double quote, or none."""

    @property
    def options(self) -> dict[str, Any]:
        """As `read_table` takes them."""
        options = asdict(self)
        return {"format": options.pop("input_format"), **options}


@Parameter(name="*", group="Columns")
@dataclass(frozen=True)
class Columns:
    label: list[str] = field(default_factory=list)
    """The column to predict. Repeat it for a 0/1 column for each label."""
    text: list[str] = field(default_factory=list)
    """A column of text. Repeat it for several."""
    feature: list[str] = field(default_factory=list)
    """A column of numbers or categories. Repeat it for several."""
    ignore: list[str] = field(default_factory=list)
    """A column that is not to be used. Repeat it for several."""
    time: str | None = None
    """Validate and test on the rows that are latest in this column."""
    no_time: bool = False
    """Split at random, although there is a date column."""
    group: str | None = None
    """Keep rows with the same value in this column on one side of the split."""
    task: Literal["classification", "multilabel", "regression"] | None = None
    """What the label is, if its values do not show it."""
    label_separator: str | None = None
    """What stands between several labels in a cell."""

    @property
    def choice(self) -> ColumnChoice:
        from softmargin.io.roles import ColumnChoice

        named: dict[str, Any] = asdict(self) | {"text": self.text or None}
        return ColumnChoice(features=named.pop("feature"), **named)


@Parameter(name="*", group="Large files")
@dataclass(frozen=True)
class Storage:
    memory: str | None = None
    """How much memory to use, such as 4G or 500M. By default, all. A file that needs more is
    trained from disk."""
    scratch: Path | None = None
    """The folder for the temporary matrix of such a file."""

    @property
    def bytes(self) -> float | None:
        if self.memory is None:
            return None
        found = re.fullmatch(r"(\d+\.?\d*) ?([kmgt])b?", self.memory.strip().lower())
        if not (found and float(found[1])):
            raise OptionError(f"--memory needs a size such as 4G or 500M, not {self.memory!r}.")
        return float(found[1]) * UNITS[found[2]]


@Parameter(name="*", group="Settings, which are tuned or usual unless given")
@dataclass(frozen=True)
class Pins:
    kernel: Literal["linear", "rbf", "poly", "sigmoid"] | None = None
    """The kernel."""
    C: Annotated[Positive, Parameter(name=["--C", "-C"])] = None
    """The cost of slack."""
    gamma: Positive = None
    """The kernel's scale, on the scaled features."""
    degree: Count = None
    """The polynomial kernel's degree."""
    coef0: Finite = None
    """The polynomial or sigmoid kernel's constant."""
    multi_class: Literal["ovr", "ovo", "crammer_singer"] | None = None
    """One-against-all, pairwise or ranking."""
    n_trees: Annotated[int | None, Parameter(validator=validators.Number(gte=0, lte=100))] = None
    """How many label trees to average, or 0 for none. They are tried with over 200 labels."""
    loss: Literal["squared_hinge", "hinge"] | None = None
    """A linear classifier's loss."""
    class_weight: list[str] | None = None
    """LABEL=5 weighs a class five times; repeat it for several. balanced makes every class weigh
    the same, and none every row."""
    punctuation: Annotated[bool | None, Parameter(negative="--no-punctuation")] = None
    """Whether punctuation marks are tokens."""
    word_ngrams: Count = None
    """The most tokens in a term."""
    characters: Literal["char_wb", "char", "none"] | None = None
    """Character n-grams within words, across them, or none."""
    weighting: Literal["idf", "divergence"] | None = None
    """Weigh terms by rarity, or also by what they say of the class."""

    @property
    def given(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if self.class_weight in (["balanced"], ["none"]):
            given["class_weight"] = self.class_weight[0]
        elif self.class_weight:
            given["class_weight"] = _by_label(
                self.class_weight, "--class-weight", "5, or else balanced or none", 1e100
            )
        return {name: None if value == "none" else value for name, value in given.items()}


@Parameter(name="*", group="Pretrained encoder")
@dataclass(frozen=True)
class EncoderChoice:
    encoder: str | None = None
    """A sentence encoder, whose embedding joins the words: a model's name on the Hugging Face Hub,
    or a folder."""
    encoder_cache: Path | None = None
    """A file that keeps the texts' embeddings for the next run."""
    cascade: Annotated[bool | None, Parameter(negative="--no-cascade")] = None
    """Let words alone answer the texts that they are sure of. It is on, unless the model of
    --settings-from had it off."""


@Parameter(name="*", group="Pretrained encoder")
@dataclass(frozen=True)
class EncoderUse:
    encoder: list[str] = field(default_factory=list)
    """Where a model's encoder is now, if it has moved. Repeat it to compare two that have."""
    cascade: Annotated[bool, Parameter(negative="--no-cascade")] = True
    """Let words alone answer the texts that they are sure of."""


@Parameter(name="*", group="Operating point")
@dataclass(frozen=True)
class OperatingPoint:
    precision: Fraction = None
    """Withhold the labels that are too unsure for their class to reach this precision, such as
    0.95."""
    recall: list[str] = field(default_factory=list)
    """LABEL=0.9 gives that label to enough rows to find 90% of its own. Repeat it for several."""
    allow_empty: bool = False
    """With several labels a row, give none where none is likely."""

    @property
    def demands(self) -> Demands:
        from softmargin.models.answering import Demands

        recall = _by_label(self.recall, "--recall", "0.9", 1)
        return Demands(self.precision, recall or None, self.allow_empty)


def _by_label(pairs: list[str], option: str, example: str, limit: float) -> dict[str, float]:
    """A label may itself hold an equals sign."""
    numbers = {}
    for pair in pairs:
        label, _, number = pair.rpartition("=")
        with suppress(ValueError):
            if label and 0 < float(number) < limit:
                numbers[label] = float(number)
                continue
        bounds = "between 0 and 1" if limit == 1 else "above 0"
        raise OptionError(
            f"{option} needs a label and a number {bounds}, as in LABEL={example}, not {pair!r}."
        )
    return numbers
