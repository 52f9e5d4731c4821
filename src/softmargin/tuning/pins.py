"""The settings that a user has fixed, which tuning must not vary."""

from typing import Any

from softmargin.system.errors import OptionError

KERNELS_OF_SETTINGS = {
    "gamma": ("rbf", "poly", "sigmoid"),
    "degree": ("poly",),
    "coef0": ("poly", "sigmoid"),
    "loss": ("linear",),
}


def kernel_among(pins: dict[str, Any]) -> str:
    return str(pins.get("kernel", "rbf" if "gamma" in pins else "linear"))


def checked_pins(pins: dict[str, Any], *, has_text: bool) -> dict[str, Any]:
    """In the terms of the `Recipe` or `MachineChoice` that they call for."""
    kernel, pins = kernel_among(pins), dict(pins)
    for name, kernels in KERNELS_OF_SETTINGS.items():
        if name in pins and kernel not in kernels:
            options = " or ".join(f'`kernel="{other}"`' for other in kernels)
            raise OptionError(f"`{name}` needs {options}.")
    is_plain = kernel == "linear" and pins.get("multi_class", "ovr") == "ovr"
    if pins.get("n_trees") and (not is_plain or pins.get("loss") == "ranking"):
        raise OptionError("`n_trees` needs linear machines that are neither pairwise nor ranking.")
    if pins.get("loss") == "ranking":  # It is a multiclass method, so a pinned one overrules it.
        method = pins.setdefault("multi_class", "crammer_singer")
        pins["loss"] = "hinge" if method == "crammer_singer" else "squared_hinge"
    if has_text and kernel == "linear" and pins.get("multi_class") != "ovo":
        # A recipe for text has one setting for both the loss and the method.
        pins.pop("kernel", None)
        if (method := pins.pop("multi_class", None)) == "crammer_singer":
            pins["loss"] = "ranking"
        elif method:
            pins.setdefault("n_trees", 0)
            pins.setdefault("loss", "squared_hinge")
    return pins
