"""Reading the objects of a header, with a check on everything that is taken from them."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from softmargin._core.arguments import Floats
from softmargin.models.file.container import BLOCK, DTYPES, Container, StoredArray, Test, map_blocks

Shape = tuple[int | None, ...]  # None allows any length
LARGEST = sys.float_info.max


@contextmanager
def open_model(path: str | os.PathLike[str]) -> Iterator[Record]:
    """A model file's top record. An array is read when it is asked for, within the block."""
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(open(os.fspath(path), "rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(TemporaryFile())
            shutil.copyfileobj(pipe, file)
            file.seek(0)
        container = Container(file, repr(os.fspath(path)))
        record = Record(container.fields, container.name)
        record.require(isinstance(container.fields, dict), "must be an object")
        yield record


@dataclass(frozen=True)
class Record:
    """An object in a header. Each method returns a sound value or raises ValueError."""

    fields: Any
    file: str | None = None  # None for a model that is about to be saved
    place: str = ""

    is_state: ClassVar[bool] = False  # of an object, which may hold what a file cannot
    is_pickled: ClassVar[bool] = False  # and so is not checked

    @property
    def is_from_file(self) -> bool:
        """Only then can what our own classes guarantee, such as valid UTF-8, be untrue."""
        return self.file is not None and not self.is_pickled

    def __contains__(self, name: str) -> bool:
        """Whether an optional field is there, and is not null."""
        return self.fields.get(name) is not None

    def __getitem__(self, name: str) -> Record:
        return type(self)(self.field(name, dict), self.file, self._place_of(name))

    def records(self, name: str) -> list[Record]:
        listing = self.listing(name)
        return [listing[number] for number in listing.fields]

    def listing(self, name: str) -> Record:
        """A list, as a record whose fields are "0", "1" and so on."""
        fields = {str(number): item for number, item in enumerate(self.field(name, list))}
        return type(self)(fields, self.file, self._place_of(name))

    def field[T](self, name: str, kind: type[T]) -> T:
        value = self._get(name)
        if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
            raise self.fault(f"must be of type {kind.__name__}, not {value!r:.50}", name)
        return value

    def choice[T](self, name: str, *choices: T) -> T:
        value = self._get(name)
        for choice in choices:
            if isinstance(value, type(choice)) and value == choice:
                return choice
        raise self.fault(f"must be {' or '.join(map(repr, choices))}, not {value!r:.50}", name)

    def integer(self, name: str, least: int = 0, most: int = 2**31 - 1) -> int:
        value = self.field(name, int)
        self.require(least <= value <= most, f"must be from {least} to {most}", name)
        return value

    def number(self, name: str, least: float = -LARGEST, most: float = LARGEST) -> float:
        value = self._get(name)
        is_sound = isinstance(value, int | float) and least <= value <= most
        limit = "" if least == -LARGEST else f" from {least:g}"
        limit += "" if most == LARGEST else f" to {most:g}"
        self.require(is_sound, f"must be a finite number{limit}", name)
        return float(value)

    def floats(self, name: str, shape: Shape, *, least: float = -LARGEST) -> Floats:
        """A finite float64 array."""
        return self.array(name, shape, np.float64, within=(least, LARGEST))

    def array(
        self,
        name: str,
        shape: Shape,
        *dtypes: DTypeLike,
        within: tuple[float, float] | None = None,
    ) -> NDArray[Any]:
        """An array of one of these types, or of any if none is given. NaN is `within` nothing."""
        stored = self._get(name)
        self.require(isinstance(stored, StoredArray | np.ndarray), "must be an array", name)
        is_known = DTYPES.fullmatch(stored.dtype.newbyteorder("<").str)
        if not (stored.dtype in dtypes if dtypes else is_known):
            raise self.fault(f"cannot have the type {stored.dtype}", name)
        if len(shape) != len(stored.shape) or any(
            wanted not in (None, length) for wanted, length in zip(shape, stored.shape, strict=True)
        ):
            expected = str(shape).replace("None", "any")
            raise self.fault(f"has shape {stored.shape}, not {expected}", name)

        array = _contents(stored, _test_for(stored.dtype, within))
        if array is None:
            is_float = stored.dtype.kind == "f"
            culprit = "NaN, infinity or a value" if is_float else "a value"
            raise self.fault(f"holds {culprit} out of range", name)
        return array

    def require(self, holds: object, problem: str, name: str = "") -> None:
        if not holds:
            raise self.fault(problem, name)

    def fault(self, problem: str, name: str = "") -> ValueError:
        verdict = f"{self.file} is inconsistent" if self.file else "The model cannot be saved"
        return ValueError(f"{verdict}: {self._place_of(name) or 'the model'} {problem}.")

    def too_new(self, novelty: str) -> ValueError:
        return ValueError(
            f"{self.file} has {novelty}, which this release does not know. Upgrade softmargin."
        )

    def _get(self, name: str) -> Any:
        self.require(name in self.fields, "is missing", name)
        return self.fields[name]

    def _place_of(self, name: str) -> str:
        return ".".join(filter(None, [self.place, name]))


class StateRecord(Record):
    """From an object's state, as skops stores it. It is checked as a file's record is.

    The core trusts a model's indices, and skops promises that a trusted type is safe to load.
    """

    is_state = True

    def _get(self, name: str) -> Any:
        if not isinstance(value := super()._get(name), np.ndarray):
            return value
        # A masked array could hide values from the checks. A view of a message can be misaligned.
        array = np.asarray(value, order="C")
        return array if array.flags.aligned else array.copy()


class PickledRecord(StateRecord):
    """A pickle can run any code, so checks would protect nobody. They would take time, and
    refuse what a user has assigned to an attribute.
    """

    is_pickled = True

    def array(self, name: str, shape: Shape, *dtypes: DTypeLike, **limits: Any) -> NDArray[Any]:
        array: NDArray[Any] = self._get(name)
        return array

    def require(self, holds: object, problem: str, name: str = "") -> None:
        pass


def _test_for(dtype: np.dtype[Any], within: tuple[float, float] | None) -> Test | None:
    # NumPy itself trusts the bytes of these two types.
    if dtype.kind == "b":
        return lambda block: block.view(np.uint8).max() <= 1
    if dtype.kind == "U":
        codes = np.dtype(np.uint32).newbyteorder(dtype.byteorder)
        return lambda block: block.view(codes).max() <= sys.maxunicode
    if within is None:
        return None
    return lambda block: within[0] <= block.min().item() and block.max().item() <= within[1]


def _contents(stored: StoredArray | NDArray[Any], test: Test | None) -> NDArray[Any] | None:
    if isinstance(stored, StoredArray):
        return stored.container.read(stored, test)
    if test is None:
        return stored
    items, step = stored.ravel(), max(1, BLOCK // stored.itemsize)
    passes = map_blocks(lambda at: test(items[at : at + step]), range(0, len(items), step))
    return stored if all(passes) else None
