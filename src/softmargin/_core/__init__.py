"""The compiled core. Importing it selects the build for this processor."""

import os
from pathlib import Path

from softmargin._core import cpu

_builds = Path(cpu.__file__).parent
INSTRUCTION_SETS = [name for name in cpu.instruction_sets() if (_builds / name).is_dir()]
INSTRUCTION_SET = os.environ.get("SOFTMARGIN_ISA") or INSTRUCTION_SETS[-1]
if INSTRUCTION_SET not in INSTRUCTION_SETS:
    raise ImportError(
        f"SOFTMARGIN_ISA is {INSTRUCTION_SET!r}, but this machine runs only {INSTRUCTION_SETS}."
    )

__path__ = [*__path__, str(_builds / INSTRUCTION_SET)]
