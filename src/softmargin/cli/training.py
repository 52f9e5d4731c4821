"""The `train` command."""

import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from softmargin.cli import console
from softmargin.cli.description import facts_of, split_sizes
from softmargin.cli.options import Columns, EncoderChoice, Pins, Reading, Storage
from softmargin.cli.outputs import MODEL, PAGE, CsvKind, Output, check_outputs
from softmargin.cli.paths import STANDARD, input_file, is_pipe, require_names, rereadable, stem_of
from softmargin.cli.retraining import OlderModel
from softmargin.data.duplicates import row_keys
from softmargin.io.labelled_rows import LabelledRows, matching_rows, rows_to_train_on
from softmargin.io.provenance import Provenance
from softmargin.io.roles import ColumnChoice
from softmargin.models.encoders.encoder import Encoder
from softmargin.selection.caveats import MANY_SEEN
from softmargin.selection.findings import Findings
from softmargin.selection.holdout import Holdout, rows_of
from softmargin.selection.judging import write_page
from softmargin.system import budget, resources
from softmargin.system.errors import OptionError
from softmargin.training.supervision import Supervisor
from softmargin.tuning import large_file
from softmargin.tuning.encoder_plan import Encoding
from softmargin.tuning.label_issues import MAX_ISSUES
from softmargin.tuning.search import Trial
from softmargin.tuning.tuned_model import TunedModel

SUSPECTS = CsvKind("a list of suspects", ("place", "label", "suggested", "margin", "text"))
MAX_ROWS_FOR_ADVICE = 20_000
ENCODER_ADVICE = (
    "With so few texts, a pretrained encoder often does better. For English, try --encoder "
    "Xenova/all-MiniLM-L6-v2, which is downloaded once."
)


class Job(NamedTuple):
    data: Path
    test: Path | None
    validation: Path | None
    earlier: Path | None  # a model whose settings are used
    output: Path | None
    page: Path | None
    suspects: Path | None
    aim: str
    seed: int
    threads: int | None
    max_time: float | None
    encoder: EncoderChoice


def train(
    job: Job, columns: Columns, pins: Pins, reading: Reading, storage: Storage, *, as_json: bool
) -> None:
    with resources.limiting_memory(storage.bytes):
        budget.require(0, "Training")
        _train(job, columns, pins, reading, storage, as_json)


def _train(
    job: Job, columns: Columns, pins: Pins, reading: Reading, storage: Storage, as_json: bool
) -> None:
    started, threads = time.monotonic(), resources.thread_count(job.threads)
    output = job.output or Path(f"{stem_of(job.data)}.model")
    require_names(output=output, report=job.page, suspects=job.suspects)
    if [job.data, job.test, job.validation].count(STANDARD) > 1:
        raise OptionError("Only one file can come from standard input.")
    outputs = [
        Output(output, MODEL),
        Output(job.page, PAGE),
        Output(job.suspects, SUSPECTS.kind),
        Output(STANDARD),
    ]
    replaced = check_outputs(outputs, [job.data, job.test, job.validation])
    with console.progress("Reading"):
        older = OlderModel.read(job.earlier) if job.earlier else None
        named, settings, aim = columns.choice, pins.given, job.aim
        if older:
            named, aim = older.columns(named), older.aim if aim == "auto" else aim
            settings = older.tuned.pins_for(settings, is_multilabel=False)
        source = _source(job, named, settings, reading, storage)
        rows = rows_of(source)
        resources.check_width(rows.name, rows.layout.width, 16)
        if older:
            older.check(rows)
        if job.suspects and rows.labelling.is_regression:
            raise OptionError("--suspects is for classes, not for numbers.")
        validation, test = (_rows_like(rows, path, reading) for path in (job.validation, job.test))
        earlier = older.tuned if older else None
        encoding = _encoding(job.encoder, older)
        holdout = Holdout(source, pins.given, aim, job.seed, threads, validation, earlier, encoding)
        if validation and test:
            holdout.notes += _overlap_notes(validation, test)
    facts = {"Rows": f"{holdout.row_count:,}", **facts_of(rows)}
    facts["Split"] = split_sizes(holdout.division, is_tested=not test, is_validated=not validation)
    for name, own in {"Validation": validation, "Test": test}.items():
        if own:
            facts[name] = f"{own.inputs.size:,} rows of {Path(own.name).name}"
    console.say(*(f"{name + ':':12}{fact}" for name, fact in facts.items()), *holdout.notes)

    supervisor = Supervisor(threads, job.max_time, console.is_watched())
    console.say(*holdout.encode(supervisor))
    with console.progress("Tuning") as update:
        scores = []

        def on_trial(trial: Trial) -> None:
            scores.append(trial.score)
            update(f"{len(scores)} tried, the best at {max(scores):.3f}")

        tuner = holdout.tune(supervisor, on_trial)
    with console.counter("Writing the matrix", holdout.row_count) as on_written:
        tested = holdout.finish(tuner, test, supervisor, on_written)
    findings = replace(tested.findings, facts=facts)
    console.say(*findings.notes[len(holdout.notes) :])
    if tested.tuned.shortfall:
        warnings.warn(tested.tuned.shortfall, stacklevel=1)

    if job.page:
        write_page(job.page, findings, tested.provenance.spelt(tested.tuned.model))
    if job.suspects:
        console.say(*_write_suspects(job.suspects, tested.tuned, tested.provenance, rows))
    holdout.save(tested, output)  # last, so that no failure follows it
    _show(findings, output, as_json)
    if not encoding and rows.layout.text and holdout.row_count <= MAX_ROWS_FOR_ADVICE:
        console.say(ENCODER_ADVICE)
    seconds = time.monotonic() - started
    console.say(
        *replaced, f"Saved {output}, trained on all {facts['Rows']} rows. It took {seconds:.1f} s."
    )


def _encoding(choice: EncoderChoice, older: OlderModel | None) -> Encoding | None:
    """An older model's encoder, its revision and its cascade are among its settings."""
    embedding = older.tuned.model.features.embedding if older else None
    if embedding and choice.encoder:
        encoder = embedding.encoder.resolve(choice.encoder)
    elif embedding:
        (encoder := embedding.encoder).open()
    elif choice.encoder:
        encoder = Encoder.of(choice.encoder)
    elif choice.encoder_cache:
        raise OptionError("--encoder-cache needs --encoder.")
    else:
        return None
    usual = older.cascade if older else True
    cascade = usual if choice.cascade is None else choice.cascade
    return Encoding(encoder, cascade, choice.encoder_cache)


def _overlap_notes(validation: LabelledRows, test: LabelledRows) -> list[str]:
    """The report counts the test rows that training has, but knows nothing of these."""
    shared = np.isin(row_keys(test.inputs)[1], row_keys(validation.inputs)[1]).mean()
    note = (
        f"{shared:.0%} of the test rows are also validation rows. The settings and thresholds are "
        "chosen on those, so the test will look better than new rows will."
    )
    return [note] if shared > MANY_SEEN else []


def _rows_like(rows: LabelledRows, path: Path | None, reading: Reading) -> LabelledRows | None:
    if path is None:
        return None
    file = input_file(path)
    return matching_rows(file, rows.layout, rows.label_format, rows.spellings, reading.options)


def _write_suspects(
    path: Path, tuned: TunedModel, provenance: Provenance, rows: LabelledRows
) -> list[str]:
    suspects = replace(tuned, model=provenance.spelt(tuned.model)).suspects(MAX_ISSUES)
    lines = [
        (rows.place(row), label, suggested, round(margin, 4), rows.excerpt(row))
        for row, label, suggested, margin in suspects
    ]
    return [*SUSPECTS.write(path, lines), f"Wrote {len(lines):,} suspects to {path}."]


def _source(
    job: Job, named: ColumnChoice, pins: dict[str, Any], reading: Reading, storage: Storage
) -> LabelledRows | large_file.LargeFile:
    """A pipe can be neither measured nor read again, so it has to fit in memory."""
    if is_pipe(job.data) and storage.memory:
        raise OptionError("--memory needs a file, since a pipe cannot be read twice.")
    if not is_pipe(job.data):
        choices = named, pins, reading.options
        if large := large_file.large_file(job.data, *choices, storage.scratch, job.seed):
            return large
    return rows_to_train_on(rereadable(job.data), named, reading.options)


def _show(findings: Findings, output: Path, as_json: bool) -> None:
    report = findings.report
    if as_json:
        return console.print_json(
            {
                "model": str(output),
                "data": {
                    name.lower().replace(" ", "_"): fact for name, fact in findings.facts.items()
                },
                "aim": findings.aim,
                "settings": findings.settings,
                "report": report and report.to_dict(),
                "notes": findings.notes,
            }
        )
    settings = console.settings_text(findings.settings)
    console.say(f"{'Aim:':12}{findings.aim}", f"{'Settings:':12}{settings}", "")
    print(
        report or "No row could be held out for a test, so the model's quality is unknown.",
        end="\n\n",
    )
