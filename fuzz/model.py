"""Model files. Each input is a sealed file, which `softmargin.load` can be tried on."""

import gc
import inspect
import os
import random
import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris
from forgery import fields_of, forged, framed, mutate
from model_trials import is_working_model
from saved_models import KEPT

import softmargin.loading

SEEDS = [path.read_bytes() for path in KEPT]
MEMORY_CAP = 2**31


def mutated(contents, most_bytes, seed):
    """Changed bytes would only fail a checksum, so change the structure and seal it again."""
    rng = random.Random(seed)
    try:
        fields = fields_of(contents)
        for _ in range(rng.choice([1, 1, 2, 3])):
            mutate(fields, fields_of(rng.choice(SEEDS)), rng)
        contents = forged(fields)
    except Exception:  # Nothing of a model is left in it.
        contents = rng.choice(SEEDS)
    if rng.random() < 0.1:
        size = int.from_bytes(contents[16:24], "little")
        header = atheris.Mutate(contents[24 : 24 + size], size)
        contents = framed(header.ljust(size)) + contents[24 + size :]
    return contents[:most_bytes]


def try_model(contents):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "fuzzed.model")).write_bytes(contents)
        is_working_model(path)


# Atheris's import hook cannot see into an editable install.
for function in filter(inspect.isfunction, gc.get_objects()):
    if function.__code__.co_filename.startswith(os.path.dirname(softmargin.__file__)):
        atheris.instrument_func(function)
resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
atheris.Setup(sys.argv, try_model, custom_mutator=mutated)
atheris.Fuzz()
