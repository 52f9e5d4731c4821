"""Records of the Python and NumPy values that parameters and labels are made of.

What JSON holds exactly stands as it is. Anything else is an object with a "type".
"""

import codecs
import math
import re
from collections.abc import Collection, Mapping
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin.models.file.container import BLOCK, Fields
from softmargin.models.file.record import Record
from softmargin.models.vocabulary import END_OF_TERM, Vocabulary

COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
PYTHON_TYPES = {"bool": bool, "int": int, "float": float, "complex": complex}
NUMBER_CODES = ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")
NUMPY_TYPES = {np.dtype(code).name: np.dtype(code).type for code in NUMBER_CODES}
TIMES = {date: "M8[D]", datetime: "M8[us]", timedelta: "m8[us]"}
TWISTER_WORDS = 624
MAX_ITEMS_IN_HEADER = 16
SURROGATE = re.compile("[\ud800-\udfff]")


def parameters_record(parameters: Mapping[str, Any]) -> Fields:
    fields = {}
    for name, value in parameters.items():
        try:
            fields[name] = value_record(value)
        except TypeError as error:
            raise ValueError(
                f"The {name!r} parameter cannot be saved: {error}. A model file holds only data. "
                "Use pickle for this model."
            ) from None
    return fields


def read_parameters(record: Record, known: Collection[str]) -> dict[str, Any]:
    if unknown := sorted(record.fields.keys() - set(known)):
        raise record.too_new(f"the parameter {unknown[0]!r:.50}")
    parameters = {name: read_value(record, name) for name in record.fields}
    for name, value in parameters.items():
        record.require(name == "dtype" or not callable(value), "must not be a type", name)
    return parameters


def value_record(value: Any) -> Any:
    """Raises TypeError for a value that has no record."""
    kind = type(value)
    if value is None or kind in (bool, int):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"type": "float", "name": str(value)}
    if isinstance(value, np.generic):
        return {"type": "numpy_scalar", "values": np.array([value])}
    if isinstance(value, str):
        # JSON would join two lone surrogates into one character.
        is_plain = not SURROGATE.search(value)
        return value if is_plain else {"type": "str", "utf8": Vocabulary.of([value]).joined}
    if kind in TIMES and getattr(value, "tzinfo", None) is None:
        return {"type": "time", "values": np.array([value], TIMES[kind])}
    if isinstance(value, np.ndarray):
        return {"type": "numpy_array", **labels_record(value)}
    if isinstance(value, np.dtype) and value.name in NUMPY_TYPES:
        return {"type": "dtype", "name": value.name}
    if kind is type and value in PYTHON_TYPES.values():
        return {"type": "python_type", "name": value.__name__}
    if kind is type and issubclass(value, np.generic) and np.dtype(value).name in NUMPY_TYPES:
        return {"type": "numpy_type", "name": np.dtype(value).name}
    if isinstance(value, np.random.RandomState):
        return _random_state_record(value)
    if callable(value):
        raise TypeError("it is a callable")
    if isinstance(value, Mapping):
        keys, values = _items_record(list(value)), _items_record(list(value.values()))
        return {"type": "dict", "keys": keys, "values": values}
    if isinstance(value, Collection) and not isinstance(value, bytes):
        name = next((name for name, base in COLLECTIONS.items() if isinstance(value, base)), "list")
        # A set's own order differs between processes, and equal models should give equal files.
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
        return {"type": name, "items": _items_record(items)}
    raise TypeError(f"it holds a value of type {kind.__name__}")


def read_value(parent: Record, name: str) -> Any:
    value = parent.field(name, object)
    if value is None or isinstance(value, int | float | str):
        return value
    try:
        return _read_typed(parent[name])
    except (TypeError, RecursionError) as error:
        raise parent.fault(f"is malformed ({error})", name) from None


def labels_record(labels: NDArray[Any]) -> Fields:
    """A vector of any type, such as classes or the names of features."""
    if labels.dtype.kind not in "OT":
        return {"form": "fixed", "values": labels}
    form = "objects" if labels.dtype.kind == "O" else "strings"
    return {"form": form, "items": _items_record(labels.tolist())}


def read_labels(record: Record, count: int | None = None) -> NDArray[Any]:
    form = record.choice("form", "fixed", "objects", "strings")
    if form == "fixed":
        return record.array("values", (count,))
    items = _read_items(record, "items")
    record.require(count in (None, len(items)), f"has {len(items)} items, not {count}")
    is_flat = all(item is None or isinstance(item, str) or np.isscalar(item) for item in items)
    record.require(is_flat, "must be flat")
    try:
        return np.array(items, object if form == "objects" else np.dtypes.StringDType())
    except UnicodeError:
        raise record.fault("must be valid Unicode") from None


def read_strings(parent: Record, name: str) -> Vocabulary:
    """UTF-8 strings, each followed by END_OF_TERM. They may repeat."""
    joined = parent.array(name, (None,), np.uint8)
    parent.require(joined.size == 0 or joined[-1] == END_OF_TERM, "must end in 0xFF", name)
    if parent.is_from_file:
        decoder = codecs.getincrementaldecoder("utf-8")("surrogatepass")
        try:
            for at in range(0, len(joined), BLOCK):
                block = joined[at : at + BLOCK]
                decoder.decode((block * (block != END_OF_TERM)).tobytes())
        except UnicodeDecodeError:
            raise parent.fault("is not UTF-8", name) from None
    return Vocabulary(joined)


def _read_typed(record: Record) -> Any:
    match kind := record.field("type", str):
        case "float":
            return float(record.choice("name", "inf", "-inf", "nan"))
        case "str":
            strings = read_strings(record, "utf8").terms()
            record.require(len(strings) == 1, "must be one string")
            return strings[0]
        case "numpy_scalar":
            return record.array("values", (1,))[0]
        case "time":
            return record.array("values", (1,), *TIMES.values()).item()
        case "numpy_array":
            return read_labels(record)
        case "dtype":
            return np.dtype(record.choice("name", *NUMPY_TYPES))
        case "python_type":
            return PYTHON_TYPES[record.choice("name", *PYTHON_TYPES)]
        case "numpy_type":
            return NUMPY_TYPES[record.choice("name", *NUMPY_TYPES)]
        case "random_state":
            return _read_random_state(record)
        case "dict":
            keys, values = _read_items(record, "keys"), _read_items(record, "values")
            mapping = dict(zip(keys, values, strict=False))
            record.require(len(mapping) == len(keys) == len(values), "must have a value a key")
            return mapping
        case _ if kind in COLLECTIONS:
            return COLLECTIONS[kind](_read_items(record, "items"))
    raise record.too_new(f"a value of type {kind!r:.50}")


def _items_record(items: list[Any]) -> Fields:
    """Many items of one type, as a fixed vocabulary has, go into an array."""
    if len(items) > MAX_ITEMS_IN_HEADER and len(kinds := set(map(type, items))) == 1:
        if kinds == {str}:
            return {"form": "strings", "utf8": Vocabulary.of(items).joined}
        if kinds == {int} and min(items) >= -(2**63) and max(items) < 2**63:
            return {"form": "integers", "values": np.array(items, np.int64)}
        if kinds <= {np.str_, *NUMPY_TYPES.values()}:
            return {"form": "numpy_scalars", "values": np.array(items)}
    return {"form": "each", "values": [value_record(item) for item in items]}


def _read_items(parent: Record, name: str) -> list[Any]:
    record = parent[name]
    match record.choice("form", "strings", "integers", "numpy_scalars", "each"):
        case "strings":
            return read_strings(record, "utf8").terms()
        case "integers":
            return list(record.array("values", (None,), np.int64).tolist())
        case "numpy_scalars":
            return list(record.array("values", (None,)))
    listing = record.listing("values")
    return [read_value(listing, number) for number in listing.fields]


def _random_state_record(generator: np.random.RandomState) -> Fields:
    state: Any = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        raise TypeError(f"it is a RandomState over {state['bit_generator']}, not MT19937")
    return {
        "type": "random_state",
        "key": state["state"]["key"],
        "position": state["state"]["pos"],
        "gaussian": state["gauss"] if state["has_gauss"] else None,
    }


def _read_random_state(record: Record) -> np.random.RandomState:
    key = record.array("key", (TWISTER_WORDS,), np.uint32)
    position = record.integer("position", 0, TWISTER_WORDS)
    has_gaussian = "gaussian" in record
    gaussian = record.number("gaussian") if has_gaussian else 0.0
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", key, position, has_gaussian, gaussian))
    return generator
