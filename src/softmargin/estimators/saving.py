"""An estimator's way into a model file, and out again."""

import os
from functools import cache
from typing import Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from softmargin.models.file.container import Fields, write_container
from softmargin.models.file.record import Record
from softmargin.models.file.values import parameters_record, read_parameters


class Savable(BaseEstimator):
    """A kind of model defines `_record` and `_restore`, and is listed in softmargin.loading."""

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """Inspecting the signature for every `get_params` and `clone` would be slow."""
        return list(super()._get_param_names())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `softmargin.load` in this or any later release.

        The file holds no code, so a callable parameter is refused. If saving fails, an existing
        file stays as it was.
        """
        kind = type(self)
        if not kind.__module__.startswith("softmargin."):
            raise TypeError(
                f"{kind.__name__} is a subclass, whose code a model file cannot hold. "
                "Use pickle for this model."
            )
        parameters = parameters_record(self.get_params(deep=False))
        self._check_parameters()
        fields = {"kind": kind.__name__, "parameters": parameters, **self._record()}
        # Attributes can be assigned to. A file that would not load must not replace one that does.
        write_container(path, fields, check=lambda: self._from_record(Record(fields)))

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        model = cls(**read_parameters(record["parameters"], cls._get_param_names()))
        try:
            model._check_parameters()
        except (ValueError, OverflowError) as error:
            raise record.fault(f"are invalid. {error}".rstrip("."), "parameters") from None
        model._restore(record)
        return model

    def _record(self) -> Fields:
        """The fitted state. A subclass adds its fields to these."""
        check_is_fitted(self, msg="This %(name)s is not fitted yet. Call 'fit' before 'save'.")
        return {}

    def _restore(self, record: Record) -> None:
        """Take on the state that `_record` gave."""
