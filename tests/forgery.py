"""Reading, changing and sealing model files, from docs/model-file.md alone."""

import json
import struct
import zlib
from copy import deepcopy

import numpy as np

MAGIC = b"\x89SMGN\r\n\x1a"
DTYPES = ["?", "u1", "i4", "i8", "u8", "f2", "f4", "f8", "U2", "S3", "M8[D]", "m8[us]"]
NUMBERS = [-1, 0, 1, 2, 3, 0.5, 1e-300, 1e300, 2**31 - 1, 2**31, 2**62, 2**64, 10**400, np.nan]
WORDS = "csr dense ovo ovr crammer_singer linear poly precomputed char char_wb ascii fixed each"
ODDITIES = [
    *(None, True, False, [], {}, "", "(", "\ud800", *NUMBERS, *WORDS.split()),
    *({"type": "float", "name": name} for name in ("inf", "nan")),
    *({"type": kind, "name": "int8"} for kind in ("dtype", "numpy_type")),
    *({"type": "python_type", "name": name} for name in ("bool", "complex")),
    *({"type": kind, "values": np.ones(1, "m8[us]")} for kind in ("time", "numpy_scalar")),
    {"type": "str", "utf8": np.uint8([0xED, 0xA0, 0x80, 0xFF])},
]


def fields_of(contents):
    """A file's header, with the arrays in their places."""
    start = 24 + struct.unpack_from("<Q", contents, 16)[0]

    def with_array(fields):
        if "array" not in fields:
            return fields
        count, offset = np.prod(fields["shape"]), start + fields["offset"]
        return np.frombuffer(contents, fields["array"], count, offset).reshape(fields["shape"])

    return json.loads(contents[24:start], object_hook=with_array)


def framed(header, arrays=(), version=1):
    header += b" " * (-(24 + len(header)) % 64)
    preamble = MAGIC + struct.pack("<IIQ", version, zlib.crc32(header), len(header))
    checksums = [struct.pack("<I", zlib.crc32(array)) for array in arrays if array]
    return b"".join([preamble, header, *arrays, *checksums])


def forged(fields):
    """A file with sound checksums, whose arrays must each fit in one block."""
    arrays = []

    def describe(array):
        offset = sum(map(len, arrays))
        arrays.append(array.tobytes() + bytes(-array.nbytes % 64))
        return {"array": array.dtype.str, "shape": array.shape, "offset": offset}

    header = json.dumps(fields, default=describe).encode()
    is_later = b'"hashes": ' in header or b'"class_curves": ' in header
    is_latest = any(
        b'"%s": ' % name in header for name in (b"node_labels", b"predicts_sparse", b"embedding")
    )
    return framed(header, arrays, version=3 if is_latest else 1 + is_later)


def mutate(fields, donor, rng):
    """Change one thing in a header, perhaps for a part of another."""
    spots, gifts = list(_places(fields)), list(_places(donor))
    holder, key = rng.choice(spots)
    value, draw = holder[key], rng.random()
    if isinstance(value, np.ndarray) and draw < 0.9:
        holder[key] = _mutated(value, rng)
    elif isinstance(value, int | float) and draw < 0.4:
        holder[key] = rng.choice(NUMBERS)
    elif isinstance(value, list) and value and draw < 0.4:
        value.append(deepcopy(rng.choice(value)))
    elif (draw := rng.random()) < 0.15:
        del holder[key]
    elif draw < 0.5:
        holder[key] = deepcopy(rng.choice(ODDITIES))
    else:
        namesakes = [gift for gift in gifts if gift[1] == key]
        other, its_key = rng.choice(namesakes if namesakes and draw < 0.85 else gifts)
        holder[key] = other[its_key]


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)


def _mutated(array, rng):
    if array.size == 0 or rng.random() < 0.4:
        retyped = np.arange(array.size).reshape(array.shape).astype(rng.choice(DTYPES))
        shapes = [array[1:], array[:0], array[::-1], array.T, array.ravel(), np.zeros_like(array)]
        return rng.choice([*shapes, retyped, retyped])
    contents = bytearray(array.tobytes())
    contents[rng.randrange(len(contents))] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
    return np.frombuffer(contents, array.dtype).reshape(array.shape)
