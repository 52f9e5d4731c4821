"""The commands' arguments and help. Each imports its work late, so that help is quick."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

import softmargin
from softmargin.cli.options import (
    Columns,
    Count,
    EncoderChoice,
    EncoderUse,
    OperatingPoint,
    Pins,
    Positive,
    Reading,
    Seed,
    Storage,
)

OutputPath = Annotated[Path | None, Parameter(name=["--output", "-o"])]
FirstIndex = Literal[0, 1] | None
NO_COLUMNS, NO_PINS, USUAL_READING, USUAL_STORAGE = Columns(), Pins(), Reading(), Storage()
USUAL_POINT = OperatingPoint()

app = App(
    name="softmargin",
    help="Train support vector machines on your own files, and use them.",
    help_format="plaintext",
    version=lambda: str(softmargin.__version__),
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)
NO_ENCODER, OWN_ENCODER = EncoderChoice(), EncoderUse()


@app.command(sort_key=1)
def train(
    data: Path,
    /,
    *,
    output: OutputPath = None,
    test: Path | None = None,
    validation: Path | None = None,
    report: Path | None = None,
    suspects: Path | None = None,
    settings_from: Path | None = None,
    json: bool = False,
    aim: Literal["auto", "accuracy", "macro_f1"] = "auto",
    seed: Seed = 0,
    threads: Count = None,
    max_time: Positive = None,
    scheduler: str | None = None,
    columns: Columns = NO_COLUMNS,
    pins: Pins = NO_PINS,
    encoder: EncoderChoice = NO_ENCODER,
    reading: Reading = USUAL_READING,
    storage: Storage = USUAL_STORAGE,
) -> None:
    """Tune a model, test it once, train it on every row, and save it.

    Parameters
    ----------
    data
        A labelled table, an svmlight or fastText file, or a folder for each class.
    output
        The model file. By default it is named after the data, in this folder.
    test
        Test on this file, and not on a tenth of the data.
    validation
        Choose settings and thresholds on this file, which is not trained on.
    report
        Also write a page with figures, plots, top terms and doubtful rows.
    suspects
        Also write the rows that are likely to be mislabelled, as CSV.
    settings_from
        An older model, whose settings and columns are used without a search.
    json
        Print the result as JSON.
    aim
        What tuning maximises for classes. By default accuracy, unless that would neglect a rare
        class.
    seed
        Seeds the split and the solver.
    threads
        By default, every allowed core.
    max_time
        Seconds for tuning and training.
    scheduler
        The address of a Dask scheduler, whose workers share the classes or pairs.
    """
    from softmargin.cli.cluster import cluster_at
    from softmargin.cli.training import Job, train

    job = Job(
        data,
        test,
        validation,
        settings_from,
        output,
        report,
        suspects,
        aim,
        seed,
        threads,
        max_time,
        encoder,
    )
    with cluster_at(scheduler):
        train(job, columns, pins, reading, storage, as_json=json)


@app.command(sort_key=2)
def predict(
    model: Path,
    data: Annotated[Path, Parameter(allow_leading_hyphen=True)] = Path("-"),
    /,
    *,
    output: OutputPath = None,
    keep: list[str] | None = None,
    top_k: Count = None,
    probabilities: bool = False,
    json: Annotated[bool, Parameter(alias="--jsonl")] = False,
    text: str | None = None,
    first_index: FirstIndex = None,
    threads: Count = None,
    point: OperatingPoint = USUAL_POINT,
    use: EncoderUse = OWN_ENCODER,
    reading: Reading = USUAL_READING,
) -> None:
    """Write a result for each row of a file or of standard input, as CSV.

    Parameters
    ----------
    model
        A model file.
    data
        A table, an svmlight file, or a text on each line. By default, standard input.
    output
        The file to write, in place of standard output.
    keep
        A column to copy to the output. Repeat it for several.
    top_k
        Give so many labels, each with its probability.
    probabilities
        Give every class's probability.
    json
        Write JSON Lines.
    text
        The column of text, if it is not the one that the model was trained on.
    first_index
        For a model saved from Python, the svmlight index of its first feature.
    threads
        By default, every allowed core.
    """
    from softmargin.cli.prediction import Request, predict
    from softmargin.cli.saved import SavedModel

    request = Request(keep or [], top_k, probabilities, point.demands, json, threads)
    predict(SavedModel.read(model, text, first_index).using(use), data, output, request, reading)


@app.command(sort_key=3)
def evaluate(
    model: Path,
    data: Path,
    /,
    *,
    label: list[str] | None = None,
    text: str | None = None,
    report: Path | None = None,
    json: bool = False,
    first_index: FirstIndex = None,
    threads: Count = None,
    point: OperatingPoint = USUAL_POINT,
    use: EncoderUse = OWN_ENCODER,
    reading: Reading = USUAL_READING,
) -> None:
    """Judge a model on labelled rows.

    Parameters
    ----------
    model
        A model file.
    data
        Rows that the model was not trained on.
    label
        The column of labels, if it is not the one that the model was trained on.
    text
        Likewise, the column of text.
    report
        Also write a page with figures, plots, top terms and the worst errors.
    json
        Print the result as JSON.
    first_index
        For a model saved from Python, the svmlight index of its first feature.
    threads
        By default, every allowed core.
    """
    from softmargin.cli.evaluation import evaluate
    from softmargin.cli.saved import SavedModel

    saved = SavedModel.read(model, text, first_index).using(use)
    evaluate(saved, data, label or [], report, threads, point.demands, reading, json)


@app.command(sort_key=4)
def compare(
    first: Path,
    second: Path,
    data: Path,
    /,
    *,
    output: OutputPath = None,
    label: list[str] | None = None,
    text: str | None = None,
    json: bool = False,
    first_index: FirstIndex = None,
    threads: Count = None,
    use: EncoderUse = OWN_ENCODER,
    reading: Reading = USUAL_READING,
) -> None:
    """Tell whether a second model is better than a first, and which answers it changes.

    Parameters
    ----------
    first
        A model file, such as the one in use.
    second
        A model file, such as a new one.
    data
        Labelled rows that neither was trained on.
    output
        Also write every row whose answer changed, as CSV.
    label
        The column of labels, if it is not the one that the models were trained on.
    text
        Likewise, the column of text.
    json
        Print the result as JSON.
    first_index
        For a model saved from Python, the svmlight index of its first feature.
    threads
        By default, every allowed core.
    """
    from softmargin.cli.comparison import compare
    from softmargin.cli.saved import SavedModel, with_encoders

    models = [SavedModel.read(path, text, first_index) for path in (first, second)]
    compare(with_encoders(models, use), data, label or [], output, threads, reading, json)


@app.command(sort_key=5)
def explain(
    model: Path,
    text: str | None = None,
    /,
    *,
    data: Path | None = None,
    row: Count = None,
    text_column: Annotated[str | None, Parameter(name="--text")] = None,
    label: str | None = None,
    terms: Count = None,
    json: bool = False,
    first_index: FirstIndex = None,
    use: EncoderUse = OWN_ENCODER,
    reading: Reading = USUAL_READING,
) -> None:
    """Show the terms that make up one prediction's score.

    Parameters
    ----------
    model
        A file with a linear model.
    text
        The text. By default, all of standard input.
    data
        A file to take the row from, in place of a text.
    row
        Which of its rows, counted from 1.
    text_column
        Its column of text, if it is not the one that the model was trained on.
    label
        The class to explain, in place of the predicted one.
    terms
        How many to show; 10 by default, and all in JSON.
    json
        Print the result as JSON.
    first_index
        For a model saved from Python, the svmlight index of its first feature.
    """
    from softmargin.cli.explaining import explain, row_of
    from softmargin.cli.saved import SavedModel

    saved = SavedModel.read(model, text_column, first_index).using(use)
    explain(saved.model, row_of(saved, text, data, row, reading), label, terms, json)


@app.command(sort_key=6)
def inspect(model: Path, /, *, terms: Count = None, json: bool = False) -> None:
    """Show what a model reads, how it was made, and its top terms.

    Parameters
    ----------
    model
        A model file.
    terms
        How many for each class; 5 by default.
    json
        Print the result as JSON.
    """
    from softmargin.cli.inspection import inspect

    inspect(model, terms or 5, json)


@app.command(sort_key=7)
def split(
    data: Path,
    /,
    *,
    output: OutputPath = None,
    json: bool = False,
    seed: Seed = 0,
    columns: Columns = NO_COLUMNS,
    reading: Reading = USUAL_READING,
) -> None:
    """Write the training, validation and test rows that `train` would use.

    Parameters
    ----------
    data
        Labelled rows.
    output
        The folder for the three files; this one by default.
    json
        Print the result as JSON.
    seed
        Seeds the split.
    """
    from softmargin.cli.splitting import write_split

    write_split(data, output or Path(), seed, columns, reading, json)


@app.command(sort_key=8)
def export(
    model: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    format: Literal["onnx", "libsvm", "liblinear"] | None = None,
    first_index: FirstIndex = None,
) -> None:
    """Write a model as ONNX, or in LIBSVM's or LIBLINEAR's format.

    Parameters
    ----------
    model
        A model file.
    output
        The file to write.
    format
        By default, onnx if the output ends in .onnx, or else the one that suits the model.
    first_index
        For a model saved from Python, the svmlight index of its first feature.
    """
    from softmargin.cli.exporting import export

    export(model, output, format, first_index)


@app.command(sort_key=9)
def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes these commands in a shell.

    Parameters
    ----------
    shell
        For example, add `eval "$(softmargin completion bash)"` to ~/.bashrc.
    """
    print(app.generate_completion(shell=shell))
