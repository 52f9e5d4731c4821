"""The library's messages name its parameters. The command says them as its own options."""

import re
import shlex

SAME_NAMES = (
    "allow_empty characters class_weight coef0 date_order decimal degree encoder "
    "encoding gamma header ignore kernel label label_separator loss memory multi_class "
    "n_trees punctuation quote sheet task text time weighting word_ngrams"
)
OPTIONS = {name: name.replace("_", "-") for name in SAME_NAMES.split()}
OPTIONS |= {"format": "input-format", "features": "feature", "folder": "scratch"}
PARAMETER = re.compile(rf"""`({"|".join(OPTIONS)})(?:=(True|False|"[^`]*"))?`""")
PHRASES = {
    "pass multilabel=True": "pass --task multilabel",
    "Use read_svmlight.": "The model reads tables or texts.",
    "zero_based=False": "--first-index is 1",
}


def with_options(message: str) -> str:
    for phrase, option in PHRASES.items():
        message = message.replace(phrase, option)
    return PARAMETER.sub(_option, message)


def _option(parameter: re.Match[str]) -> str:
    name, value = OPTIONS[parameter[1]], parameter[2]
    if value in (None, "True", "False"):
        return f"--no-{name}" if value == "False" else f"--{name}"
    return f"--{name} {shlex.quote(value[1:-1])}"
