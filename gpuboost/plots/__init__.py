"""Pictures of a fitted model, and a report that gathers them. See docs/plots.md.

Each plot draws on `ax`, or on a new figure of a size that suits it, and returns the axes.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "gpuboost.plots needs Matplotlib. Install gpuboost with its 'plot' extra: in a checkout, "
        "pip install '.[plot]'."
    ) from error

from .agreement import plot_actual_vs_expected, plot_calibration
from .confusion import plot_confusion_matrix
from .contributions import plot_importance, plot_shap_summary, plot_shap_waterfall
from .dependence import plot_partial_dependence
from .learning import plot_learning_curves
from .report import write_report
from .tree import plot_tree

__all__ = [
    "plot_actual_vs_expected",
    "plot_calibration",
    "plot_confusion_matrix",
    "plot_importance",
    "plot_learning_curves",
    "plot_partial_dependence",
    "plot_shap_summary",
    "plot_shap_waterfall",
    "plot_tree",
    "write_report",
]
