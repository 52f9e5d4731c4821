"""The test loss against the baseline's, in plain words."""

from softmargin.selection.page.markup import counted, definitions, gauge, number, percent, value
from softmargin.selection.rendering import METRIC_NAMES
from softmargin.selection.report import Report


def headline(report: Report | None) -> str:
    if report is None:
        return (
            '<section class="headline"><h2>Not tested</h2>'
            "<p>No row could be tested, so how good the model is remains unknown.</p></section>"
        )
    shown = number if report.task == "regression" else percent
    baseline, rows = report.baseline, counted(report.rows, "test row")
    title = {
        "classification": f"Right on {percent(1 - report.loss)} of {rows}",
        "multilabel": f"Every label right on {percent(1 - report.loss)} of {rows}",
        "regression": f"Off by {number(report.metrics.get('mean_absolute_error') or 0)} "
        f"on average, over {rows}",
    }[report.task]
    loss = "share of wrong rows" if shown is percent else f"mean {report.loss_name} error"
    interval = "There are too few rows for an interval."
    if report.interval:
        low, high = map(shown, report.interval)
        interval = f"On more rows like these, expect {low} to {high} (a 95% interval)."

    losses = {"Test loss": report.loss, "Baseline loss": baseline.loss}
    longest = max(losses.values()) or 1
    bars = ((name, f"{gauge(x / longest)}<b>{shown(x)}</b>") for name, x in losses.items())
    return (
        f'<section class="headline"><h2>{title}</h2>'
        f"<p>The test loss, which is the {loss}, is <b>{shown(report.loss)}</b>. {interval} "
        f"The baseline always answers <b>{value(baseline.prediction)}</b>, the {baseline.rule} of "
        f"the {baseline.source} rows, and its loss is {shown(baseline.loss)}. {_verdict(report)}"
        f"</p>{definitions('losses', bars)}{_repeats(report)}{_figures(report)}</section>"
    )


def _verdict(report: Report) -> str:
    if report.interval and report.interval[1] < report.baseline.loss:
        return "<b>The model is clearly better.</b>"
    if report.interval and report.interval[0] > report.baseline.loss:
        return '<b class="warning">The model is worse than the baseline.</b>'
    return '<b class="warning">These rows do not show that the model is any better.</b>'


def _repeats(report: Report) -> str:
    if not (repeats := report.repeats) or not repeats.rows:
        return ""
    others, loss = "No test row is new.", repeats.loss_on_new_rows
    if loss is not None:
        shown = number(loss) if report.task == "regression" else percent(loss)
        others = f"On the others, the loss is {shown}."
    return (
        f"<p>Training also had {repeats.rows:,} of the test rows, "
        f"{repeats.memorised:,} with the same answer. {others}</p>"
    )


def _figures(report: Report) -> str:
    shown = number if report.task == "regression" else percent
    figures = {METRIC_NAMES[name]: amount for name, amount in report.metrics.items()}
    figures["Training loss"] = report.training_loss
    return definitions("figures", ((k, shown(x)) for k, x in figures.items() if x is not None))
