"""Pictures of a model and its errors.

Each function returns the Axes that it drew on. Given one, it never imports pyplot.
"""

from softmargin.selection.plots.boundary import plot_boundary
from softmargin.selection.plots.confusion import plot_confusion
from softmargin.selection.plots.curves import plot_learning_curve, plot_validation_curve

__all__ = ["plot_boundary", "plot_confusion", "plot_learning_curve", "plot_validation_curve"]
