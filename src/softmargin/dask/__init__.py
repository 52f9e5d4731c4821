"""Training and prediction on a Dask cluster."""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError("A cluster needs Dask: pip install 'softmargin[dask]'") from error

from softmargin.dask.partitions import decision_function, predict, predict_proba, transform
from softmargin.dask.sharded import fit
from softmargin.dask.spreading import spread

__all__ = ["decision_function", "fit", "predict", "predict_proba", "spread", "transform"]
