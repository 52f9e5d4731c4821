"""How an encoder's embedding joins the words, and how that is chosen.

The words are tuned first, as without an encoder. That model is also the cascade's first stage.
"""

import os
from dataclasses import dataclass, replace
from typing import Any

from softmargin.models.encoders.encoder import Encoder
from softmargin.system.errors import OptionError
from softmargin.training.supervision import Supervisor
from softmargin.tuning.corpus import TermChoice
from softmargin.tuning.dataset import Dataset
from softmargin.tuning.machine_plan import MachineChoice, MachinePlan
from softmargin.tuning.pins import kernel_among
from softmargin.tuning.search import Search
from softmargin.tuning.tasks import MultiLabel, Regression
from softmargin.tuning.text_plan import Recipe, TextPlan
from softmargin.tuning.validation import Choice, Settings

SETTINGS = ("encoder_share", "encoder_C", "encoder_kernel")
FEW_ROWS_A_CLASS = 30
MAX_ROWS_FOR_RBF = 3000
SHARE, SHARE_WITH_FEW_ROWS, SHARE_STEP = 0.5, 0.75, 0.25
RBF_C, RBF_GAMMA = 4.0, 1.0  # for vectors of length 1


@dataclass(frozen=True, eq=False)
class Encoding:
    """What the user asked for."""

    encoder: Encoder
    cascade: bool = True
    cache: str | os.PathLike[str] | None = None

    def prepare(self, data: Dataset, supervisor: Supervisor) -> list[str]:
        """Encode each distinct text, once for the whole fit. Returns notes."""
        if not data.inputs.fields:
            raise OptionError("`encoder` is for text, and there is none.")
        texts = data.inputs.fields[0] + (
            data.validation.inputs.fields[0] if data.validation else []
        )
        with supervisor.watching("Encoding texts") as watch:
            cut = self.encoder.remember(texts, watch.threads, watch.on_progress, self.cache)
        note = f"{cut:,} texts fill the encoder's limit on tokens, so it sees only their start."
        return [note] if cut else []


@dataclass(frozen=True)
class Encoded:
    words: Recipe | MachineChoice
    encoder_share: float  # of the text's squared length
    encoder_C: float
    encoder_kernel: str = "linear"
    spread: float = 0  # of the targets, as in MachineChoice

    @property
    def terms(self) -> TermChoice | None:
        return self.words.terms

    @property
    def class_weight(self) -> str | None:
        return self.words.class_weight

    @property
    def n_trees(self) -> int:
        return self.words.n_trees

    def machine(self, seed: int, *, is_trial: bool) -> Settings:
        own = replace(self.words, C=self.encoder_C)
        if self.encoder_kernel == "rbf":
            C = self.encoder_C * (self.spread or 1)
            own = MachineChoice("rbf", C, gamma=RBF_GAMMA, spread=self.spread)
        return own.machine(seed, is_trial=is_trial)

    def shown(self) -> dict[str, Any]:
        return self.words.shown() | {name: getattr(self, name) for name in SETTINGS}


class EncoderPlan:
    """It stands in for the plan of the words."""

    def __init__(
        self,
        words: TextPlan | MachinePlan,
        data: Dataset,
        pinned: dict[str, Any],
        of_words: dict[str, Any],
    ) -> None:
        if kernel_among(of_words) != "linear" or of_words.get("multi_class") == "ovo":
            raise OptionError("`encoder` needs a linear model of the words that is not pairwise.")
        if "C" in of_words:
            pinned.setdefault("encoder_C", of_words["C"])
        self._words, self._pinned, task = words, pinned, data.task
        self.notes, self.fraction = words.notes, words.fraction
        self.free = words.free | (set(SETTINGS) - pinned.keys())
        rows = data.inputs.size
        self._spread = task.spread if isinstance(task, Regression) else 0.0
        self._is_small = rows <= FEW_ROWS_A_CLASS * max(task.outputs, 10)
        if self._is_small:  # The ranking loss then does worse on an embedding.
            self.free.discard("loss")
        may_curve = not (data.inputs.cells or isinstance(task, MultiLabel) or words.start.n_trees)
        if pinned.get("encoder_kernel") == "rbf":
            if not may_curve or pinned.setdefault("encoder_share", 1.0) != 1:
                raise OptionError(
                    '`encoder_kernel="rbf"` is for the embedding alone, with one label or number a '
                    "row, and no tree."
                )
            self.free.discard("encoder_share")
        if not may_curve or rows > MAX_ROWS_FOR_RBF or pinned.get("encoder_share", 1) != 1:
            self.free.discard("encoder_kernel")
        self.start = self._beside(words.start)

    @property
    def probes(self) -> list[Encoded]:
        return [self._beside(probe) for probe in self._words.probes]

    def choose(self, search: Search) -> Encoded:
        self._words.free &= self.free
        words = self._words.choose(search) if self._words.free else self._words.start
        best, free = self._beside(words), self.free
        for step in (-SHARE_STEP, SHARE_STEP) if "encoder_share" in free else ():
            while 0 < (share := best.encoder_share + step) <= 1:
                held, best = best, search.better(best, replace(best, encoder_share=share))
                if best is held:
                    break
        if "encoder_C" in free and best.encoder_share:
            best = search.climb(best, "encoder_C", 2)
        if "encoder_kernel" in free and self._is_small:
            C = RBF_C if "encoder_C" in free else best.encoder_C
            best = search.better(best, Encoded(words, 1.0, C, "rbf", self._spread), hurdle=2)
        if "encoder_share" not in free:
            return best
        alone = Encoded(words, 0.0, words.C if "encoder_C" in free else best.encoder_C)
        winner: Choice = search.better(best, words, hurdle=0)
        return alone if winner is words else best

    def _beside(self, words: Recipe | MachineChoice) -> Encoded:
        share, C = SHARE_WITH_FEW_ROWS if self._is_small else SHARE, 1.0
        if self._pinned.get("encoder_kernel") == "rbf":
            C = RBF_C
        if self._pinned.get("encoder_share") == 0:
            C = words.C
        return replace(Encoded(words, share, C, spread=self._spread), **self._pinned)
