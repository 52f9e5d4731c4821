"""The commands on models whose encoders have moved, or whose cascade is off."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from commands import run
from encoders import VECTORS, messages, onnx_folder

import softmargin
from softmargin.cli.saved import SavedModel

pytest.importorskip("onnx")
pytestmark = pytest.mark.usefixtures("folder")


def write_messages(rows):
    texts, topics = messages(rows, 0, 0.6)
    pd.DataFrame({"text": texts, "label": [f"t{t}" for t in topics]}).to_csv("a.csv", index=False)


def test_compare_finds_each_moved_encoder():
    write_messages(60)
    for name, vectors in {"one": VECTORS, "two": VECTORS[:, ::-1]}.items():
        onnx_folder(Path(name), vectors=vectors)
        assert run(f"train a.csv --encoder {name} -o {name}.model").code == 0
    line = "compare one.model two.model a.csv --json"
    expected = run(line).json

    shutil.move("two", "moved_two")
    assert run(line).code == 1
    assert run(f"{line} --encoder moved_two").json == expected
    shutil.move("one", "moved_one")
    assert run(f"{line} --encoder moved_two --encoder moved_one --no-cascade").json == expected
    assert "other weights" in run("compare one.model one.model a.csv --encoder moved_two").err


def test_a_cascade_that_is_off_stays_off():
    def has_cascade(options):
        assert run(f"train a.csv {options}").code == 0
        return SavedModel.read(Path(options.split()[-1])).model.cascade is not None

    write_messages(900)
    onnx_folder(Path("tiny"))
    assert not has_cascade("--encoder tiny --no-cascade -o off.model")
    assert not has_cascade("--settings-from off.model -o again.model")
    assert has_cascade("--settings-from off.model --cascade -o on.model")

    softmargin.load("on.model").set_params(cascade=False).save("later.model")
    assert SavedModel.read(Path("later.model")).model.cascade is None
