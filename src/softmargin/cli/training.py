"""The `train` command."""

import time
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from softmargin.cli import console
from softmargin.cli.dataset import Dataset, matching_data, training_data
from softmargin.cli.disk_learning import DiskTuner, linear_pins
from softmargin.cli.evaluation import MAX_CASES, judge, write_page
from softmargin.cli.large_file import LargeFile, large_file
from softmargin.cli.options import Columns, Pins, Reading, Storage, UsageError, check_device
from softmargin.cli.paths import STANDARD, check_outputs, stem_of
from softmargin.cli.splitting import SHARES, divide
from softmargin.models.file.container import write_container
from softmargin.models.file.values import parameters_record
from softmargin.selection.findings import Case, Findings
from softmargin.selection.splitting import Split
from softmargin.system.resources import check_width, thread_count
from softmargin.training.supervision import Supervisor
from softmargin.tuning.dataset import Examples
from softmargin.tuning.folds import Fold
from softmargin.tuning.records import tuned_record
from softmargin.tuning.search import Trial
from softmargin.tuning.tasks import classification_of, regression_of
from softmargin.tuning.tuner import TunedModel, Tuner

SHARES_WITH_A_TEST_FILE = (0.9, 0.1, 0)


class Job(NamedTuple):
    data: Path
    test: Path | None
    output: Path | None
    page: Path | None
    aim: str
    seed: int
    threads: int | None
    max_time: float | None
    device: str


def train(
    job: Job, columns: Columns, pins: Pins, reading: Reading, storage: Storage, *, as_json: bool
) -> None:
    started = time.monotonic()
    output = job.output or Path(f"{stem_of(job.data)}.model")
    if STANDARD in (output, job.page):
        raise UsageError("The model and the report need the names of files.")
    check_device(job.device)
    check_outputs([output, job.page, STANDARD], [job.data, job.test])
    with console.progress("Reading"):
        large = large_file(job.data, columns, pins, reading, storage, job.seed)
        data = large.sample if large else training_data(job.data, columns, reading)
        check_width(data.name, data.layout.width, 16)
        test = matching_data(job.test, data.layout, data.labels, reading) if job.test else None
    pinned = _pinned(linear_pins(large, pins) if large else pins, has_text=bool(data.layout.text))
    division = divide(data, SHARES_WITH_A_TEST_FILE if test else SHARES, job.seed)
    rows = large.rows if large else len(data.targets)
    facts = {"Rows": f"{rows:,}", **data.facts, "Split": str(division)}
    if test:
        facts["Test"] = f"{len(test.targets):,} rows of {Path(test.name).name}"
    notes = [*data.notes, *(test.notes if test else ()), *division.notes]
    console.say(*(f"{name + ':':12}{fact}" for name, fact in facts.items()), *notes)

    tuned, findings = _learn(job, data, test, division.parts, pinned, large)
    console.say(*tuned.notes)
    if tuned.shortfall:
        warnings.warn(tuned.shortfall, stacklevel=1)
    findings = replace(
        findings,
        data=Path(data.name).name,
        facts=facts,
        notes=[*notes, *tuned.notes],
        settings=tuned.settings,
        aim=_aim_name(job.aim, data.labels.task),
        trials=list(tuned.trials),
        suspects=[
            Case(data.place(row), data.excerpt(row), label, suggested, None)
            for row, label, suggested, _ in tuned.suspects(MAX_CASES)
        ],
    )
    if job.page:
        write_page(job.page, findings, tuned.model)
    _save(output, tuned, data, rows, findings, job, pinned)  # last, so that no failure follows it
    _show(findings, output, as_json)
    seconds = time.monotonic() - started
    console.say(f"Saved {output}, trained on all {facts['Rows']} rows. It took {seconds:.1f} s.")


def _learn(
    job: Job,
    data: Dataset,
    test: Dataset | None,
    parts: Split,
    pinned: dict[str, Any],
    large: LargeFile | None,
) -> tuple[TunedModel, Findings]:
    """Tune, test once, and train on every row."""
    weights, every_row = np.ones(len(data.targets)), np.arange(len(data.targets))
    task = (
        regression_of(np.asarray(data.targets, np.float64), weights)
        if data.labels.task == "regression"
        else classification_of(data.targets, weights, job.aim)
    )
    examples = Examples(data.inputs, data.layout.text, task)
    can_hold_out = task.can_train(parts.train)
    folds = [Fold(parts.train, parts.validation)] if can_hold_out and len(parts.validation) else []
    supervisor = Supervisor(
        thread_count(job.threads), job.max_time, console.is_watched(), job.device
    )

    with console.progress("Tuning") as update:
        scores = []

        def on_trial(trial: Trial) -> None:
            scores.append(trial.score)
            update(f"{len(scores)} tried, the best at {max(scores):.3f}")

        in_memory = Tuner(examples, folds, pinned, supervisor.share(0.7), job.seed, on_trial)

    findings = Findings()
    known = np.union1d(parts.train, parts.validation)
    tuner = (
        DiskTuner(large, in_memory, known, supervisor.share(0.2), job.seed) if large else in_memory
    )
    if len(parts.test) and task.can_train(known):
        model = tuner.train(known, supervisor.share(0.5), is_last=False).model
        seen = data.inputs.take(known), data.targets[known]
        findings = judge(model, data, parts.test, job.threads, seen)
        del model, seen
    tuned = tuner.train(every_row, supervisor)
    if test:
        rows = np.arange(len(test.targets))
        findings = judge(tuned.model, test, rows, job.threads, (data.inputs, data.targets))
    return tuned, findings


def _pinned(pins: Pins, *, has_text: bool) -> dict[str, Any]:
    given = {name: value for name, value in asdict(pins).items() if value is not None}
    pinned = {name: None if value == "none" else value for name, value in given.items()}
    kernel = pins.kernel or ("rbf" if pins.gamma else "linear")
    users = {
        "gamma": "rbf poly sigmoid",
        "degree": "poly",
        "coef0": "poly sigmoid",
        "loss": "linear",
    }
    for name, kernels in users.items():
        if name in pinned and kernel not in kernels.split():
            raise UsageError(f"--{name} needs --kernel {' or '.join(kernels.split())}.")
    if has_text and kernel == "linear" and pins.multi_class != "ovo":
        # A recipe for text has one setting for both the loss and the method.
        pinned.pop("kernel", None)
        if method := pinned.pop("multi_class", None):
            pinned["loss"] = "ranking" if method != "ovr" else pins.loss or "squared_hinge"
    return pinned


def _aim_name(aim: str, task: str) -> str:
    if task == "regression":
        return "R²"
    return "macro-F1" if aim != "accuracy" else "micro-F1" if task == "multilabel" else aim


def _save(
    path: Path,
    tuned: TunedModel,
    data: Dataset,
    rows: int,
    findings: Findings,
    job: Job,
    pinned: dict[str, Any],
) -> None:
    kind, parameters = "TableModel", {}
    if tuned.model.is_text_classifier and "kernel" not in tuned.settings:
        kind, parameters = "TextClassifier", pinned | {"aim": job.aim, "random_state": job.seed}
    source = {
        "data": findings.data,
        "rows": rows,
        "label": data.labels.column,
        "label_separator": data.labels.separator,
        "test_loss": findings.report and findings.report.loss,
    }
    header = {"kind": kind, "parameters": parameters_record(parameters), "source": source}
    write_container(path, header | tuned_record(tuned))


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
