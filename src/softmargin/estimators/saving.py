"""An estimator's way into a model file, a pickle or a skops file, and out again.

All three hold the same record of the fit. skops calls `__getstate__`, and loads a file on the
promise that it is safe, so that record is checked. Pickle calls `__reduce_ex__`, and can run any
code, so its record is marked as one that needs no check.
"""

import copyreg
import inspect
import os
from contextlib import suppress
from functools import cache
from types import SimpleNamespace
from typing import Any, Self, SupportsIndex

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from softmargin.models.file.container import FORMAT_VERSION, Fields
from softmargin.models.file.record import PickledRecord, Record, StateRecord
from softmargin.models.file.values import read_parameters, read_value, value_record
from softmargin.models.file.writing import write_model

# In an object's state.
RECORD_KEY, VALUES_KEY = "_softmargin_record", "_softmargin_values"
STORED = "The stored model"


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
        if not _is_ours(kind):
            raise TypeError(
                f"{kind.__name__} is a subclass, whose code a model file cannot hold. "
                "Use pickle for this model."
            )
        self._check_parameters()
        self._check_savable()
        write_model(
            path, kind.__name__, self._saved_parameters(), self._record(), self._from_record
        )

    def __getstate__(self) -> dict[str, Any]:
        """Only types that skops trusts, but for the user's own functions and objects."""
        state = self._state()
        if _is_ours(type(self)):  # A subclass's own __getstate__ expects to find each attribute.
            state[VALUES_KEY] = _take_values(state, [*self._get_param_names(), "classes_"])
        return state

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        reduced: Any
        if _is_ours(type(self)):
            reduced = vars(copyreg)["__newobj__"], (type(self),), self._state()
        else:
            reduced = super().__reduce_ex__(protocol)
        for state in reduced[2:3]:
            if isinstance(state, dict) and RECORD_KEY in state:
                # skops does not trust this type, so a skops file cannot skip the checks with it.
                state[RECORD_KEY] = SimpleNamespace(state[RECORD_KEY])
        return reduced

    def _state(self) -> dict[str, Any]:
        """The attributes as they are, but with the record in the place of our private objects."""
        state, recorded = dict(super().__getstate__()), self._recorded_attributes()
        # A subclass's own __setstate__ may never call ours, which alone can read the record.
        if recorded[0] in state and type(self).__setstate__ is Savable.__setstate__:
            state = {name: value for name, value in state.items() if name not in recorded}
            state[RECORD_KEY] = {"version": FORMAT_VERSION, **self._record()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter may be newer than the pickle, and a user's subclass may not list it.
        attributes = _defaults(next(filter(_is_ours, type(self).__mro__))) | state
        values = StateRecord(attributes.pop(VALUES_KEY, {}), STORED)
        attributes |= {name: read_value(values, name) for name in values.fields}
        if fields := attributes.pop(RECORD_KEY, None):
            record = (
                PickledRecord(vars(fields), "The pickle")
                if isinstance(fields, SimpleNamespace)
                else StateRecord(fields, STORED)
            )
            if (version := record.integer("version")) > FORMAT_VERSION:
                raise record.too_new(f"format version {version}")
            self._restore(record)
        super().__setstate__(attributes)  # Last, since the user may have assigned to any of them.

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        model = cls(**read_parameters(record["parameters"], cls._get_param_names()))
        try:
            model._check_parameters()
        except (ValueError, OverflowError) as error:
            raise record.fault(f"are invalid. {error}".rstrip("."), "parameters") from None
        model._restore(record)
        return model

    def _saved_parameters(self) -> dict[str, Any]:
        return dict(self.get_params(deep=False))

    def _check_savable(self) -> None:
        check_is_fitted(self, msg="This %(name)s is not fitted yet. Call 'fit' before 'save'.")

    def _recorded_attributes(self) -> list[str]:
        """The private ones that the record stands for. There is a record once the first exists."""
        return ["_fit"]

    def _record(self) -> Fields:
        """The fitted state. A subclass adds its fields to these."""
        return {}

    def _restore(self, record: Record) -> None:
        """Take on the state that `_record` gave, whatever the parameters are."""


def _take_values(state: dict[str, Any], names: list[str]) -> Fields:
    """Move out, as records, the values that skops might not trust or might not restore."""
    records = {}
    for name in names:
        if not isinstance(value := state.get(name), int | float | str | None):
            with suppress(TypeError):  # A function, say, stays for the user to trust.
                is_path = isinstance(value, os.PathLike)
                records[name] = value_record(os.fspath(value) if is_path else value)
                del state[name]
    return records


@cache
def _defaults(kind: type) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "softmargin"
