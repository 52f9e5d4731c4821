"""An estimator's way into a model file, and out again."""

import inspect
import os
from functools import cache
from typing import Any, Self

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

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the pickle takes its default."""
        super().__setstate__(self._defaults() | state)

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        """Of our own constructor, since a user's subclass may list only some parameters."""
        constructors = (vars(kind).get("__init__") for kind in cls.__mro__)
        ours = next(c for c in constructors if c and c.__module__.startswith("softmargin."))
        parameters = inspect.signature(ours).parameters.values()
        return {p.name: p.default for p in parameters if p.default is not p.empty}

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
