"""The `train` command."""

import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from softmargin.cli import console
from softmargin.cli.options import Columns, Pins, Reading, Storage
from softmargin.cli.outputs import MODEL, PAGE, Output, check_outputs
from softmargin.cli.paths import STANDARD, input_file, is_pipe, rereadable, stem_of
from softmargin.cli.splitting import describe, facts_of
from softmargin.io.labelled_rows import LabelledRows, matching_rows, rows_to_train_on
from softmargin.selection.findings import Findings
from softmargin.selection.holdout import Holdout
from softmargin.selection.judging import write_page
from softmargin.system import budget, resources
from softmargin.system.errors import OptionError
from softmargin.training.supervision import Supervisor
from softmargin.tuning import large_file
from softmargin.tuning.search import Trial


class Job(NamedTuple):
    data: Path
    test: Path | None
    output: Path | None
    page: Path | None
    aim: str
    seed: int
    threads: int | None
    max_time: float | None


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
    if STANDARD in (output, job.page):
        raise OptionError("The model and the report need the names of files.")
    outputs = [Output(output, MODEL), Output(job.page, PAGE), Output(STANDARD)]
    replaced = check_outputs(outputs, [job.data, job.test])
    with console.progress("Reading"):
        holdout = Holdout(
            _source(job, columns, pins, reading, storage), pins.given, job.aim, job.seed, threads
        )
        rows, test = holdout.rows, None
        resources.check_width(rows.name, rows.layout.width, 16)
        if job.test:
            file = input_file(job.test)
            test = matching_rows(
                file, rows.layout, rows.label_format, rows.spellings, reading.options
            )
    facts = {"Rows": f"{holdout.row_count:,}", **facts_of(rows)}
    facts["Split"] = describe(holdout.division, is_tested=not test)
    if test:
        facts["Test"] = f"{test.inputs.size:,} rows of {Path(test.name).name}"
    console.say(*(f"{name + ':':12}{fact}" for name, fact in facts.items()), *holdout.notes)

    supervisor = Supervisor(threads, job.max_time, console.is_watched())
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
    holdout.save(tested, output)  # last, so that no failure follows it
    _show(findings, output, as_json)
    seconds = time.monotonic() - started
    console.say(
        *replaced, f"Saved {output}, trained on all {facts['Rows']} rows. It took {seconds:.1f} s."
    )


def _source(
    job: Job, columns: Columns, pins: Pins, reading: Reading, storage: Storage
) -> LabelledRows | large_file.LargeFile:
    """A pipe can be neither measured nor read again, so it has to fit in memory."""
    if is_pipe(job.data) and storage.memory:
        raise OptionError("--memory needs a file, since a pipe cannot be read twice.")
    if not is_pipe(job.data):
        choices = columns.choice, pins.given, reading.options
        if large := large_file.large_file(job.data, *choices, storage.scratch, job.seed):
            return large
    return rows_to_train_on(rereadable(job.data), columns.choice, reading.options)


def _show(findings: Findings, output: Path, as_json: bool) -> None:
    report = findings.report
    if as_json:
        return console.print_json(
            {
                "model": str(output),
                "data": {
                    name.lower().replace(" ", "_"): fact for name, fact in findings.facts.items()
                },
                "settings": findings.settings,
                "report": report and report.to_dict(),
                "notes": findings.notes,
            }
        )
    console.say(f"{'Settings:':12}{console.settings_text(findings.settings)}", "")
    print(
        report or "No row could be held out for a test, so the model's quality is unknown.",
        end="\n\n",
    )
