"""New Python processes, for the tests that measure one or could end it."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

controls_memory = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or "san.so" in os.environ.get("LD_PRELOAD", ""),
    reason="needs glibc's accounts of memory, which a sanitizer's own memory swamps",
)


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parent,
        env=os.environ | environment,
        check=False,
    )
