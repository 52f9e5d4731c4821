"""The manual's examples run, and its links lead somewhere."""

import gzip
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from commands import table

from softmargin.io import write_svmlight

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
GUIDES = [page for page in PAGES if page.parent.name == "guides"]


def examples(language, pages=PAGES):
    return [
        (page.name, code)
        for page in pages
        for own, code in FENCED.findall(page.read_text(encoding="utf-8"))
        if own == language
    ]


def commands():
    """Each example's lines that use the command or a cluster. .ci/run builds and installs."""
    for name, code in examples("sh"):
        if lines := re.findall(r"^(?:.*\| )?(?:softmargin|dask) .*", code, re.MULTILINE):
            yield pytest.param("\n".join(lines), id=name)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """Those within the repository, each as a path and an anchor."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {*counts, *(f"{name}-{n}" for name in counts for n in range(1, counts[name]))}


def scripts(pages):
    return [pytest.param(code, id=name) for name, code in examples("python", pages)]


@pytest.fixture(scope="module")
def practice_data(tmp_path_factory):
    """Made by the manual's own commands."""
    data = tmp_path_factory.mktemp("practice")
    [(_, code)] = examples("sh", [ROOT / "docs" / "README.md"])
    for arguments, name in re.findall(r"^python (.*) > (.*)", code, re.MULTILINE):
        table = subprocess.check_output([sys.executable, *arguments.split()], cwd=ROOT)
        (data / name).write_bytes(table)
    return data


@pytest.mark.large
@pytest.mark.parametrize("code", scripts(GUIDES))
def test_guide_runs_on_the_practice_data(code, practice_data, folder, monkeypatch):
    if "encoder=" in code and "SOFTMARGIN_DOWNLOAD" not in os.environ:
        pytest.skip("It downloads a model.")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    shutil.copytree(practice_data, ".", dirs_exist_ok=True)
    assert "assert" in code
    exec(code, {"__name__": "guide"})


@pytest.mark.parametrize("code", scripts([page for page in PAGES if page not in GUIDES]))
def test_example_runs_and_its_assertions_hold(code, tmp_path):
    assert "assert" in code
    if "distributed" in code:  # Worker processes import the script again.
        (script := tmp_path / "example.py").write_text(code, encoding="utf-8")
        subprocess.run([sys.executable, script], check=True, timeout=300)
    else:
        exec(code, {"__name__": "__main__"})


@pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="needs a Unix shell")
@pytest.mark.parametrize("script", list(commands()))
def test_commands_succeed(script, folder):
    tickets = table(200)
    tickets.to_csv("tickets.csv", index=False)
    tickets.drop(columns="Category").to_csv("new.csv", index=False)
    Path("posts.csv.gz").write_bytes(gzip.compress(Path("tickets.csv").read_bytes()))
    clicks = np.random.default_rng(0).normal(size=(100, 3))
    write_svmlight(clicks, clicks[:, 0] > 0, "clicks.svm", zero_based=False)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    script = script.replace(":8786", f":{port}").replace(":8787", ":0")
    script = script.replace("dask scheduler", f"dask scheduler --port {port}")
    python = shlex.quote(sys.executable)
    programs = [f'{name}() {{ {python} -m {name} "$@"; }}' for name in ("softmargin", "dask")]
    shell = ["bash", "-exo", "pipefail", "-c", "\n".join([*programs, script])]
    with (
        open("log", "wb") as log,
        subprocess.Popen(shell, stdout=log, stderr=log, start_new_session=True) as process,
    ):
        try:
            code = process.wait(300)
        finally:
            with suppress(ProcessLookupError):  # What the example left in the background.
                os.killpg(process.pid, signal.SIGKILL)
    assert code == 0, Path("log").read_text(errors="replace")


def test_the_makefile_has_every_target_that_the_pages_name():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    code = "\n".join([*re.findall(r"`(make [^`]*)`", text), *(code for _, code in examples("sh"))])
    named = set(re.findall(r"^make ([a-z][\w-]*)", code, re.MULTILINE))
    rules = re.findall(r"^([\w -]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {"demo", "test"} <= named <= set(" ".join(rules).split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    for path, anchor in set(links(page)):
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name} has no #{anchor}"


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    assert {page.resolve() for page in PAGES if page != index} <= dict(links(index)).keys()
