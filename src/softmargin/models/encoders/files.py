"""An encoder's files, in a folder or on the Hugging Face Hub, and what they say about its use.

Only the weights and JSON files are read, so no code from a repository runs.
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

USUAL_WEIGHTS = ("onnx/model.onnx", "model.onnx")
SETTINGS = (
    "tokenizer.json",
    "tokenizer_config.json",
    "config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)
POOLINGS = {
    "cls_token": "cls",
    "mean_tokens": "mean",
    "max_tokens": "max",
    "lasttoken": "lasttoken",
}
USUAL_LIMIT = 512  # tokens


class Usage(NamedTuple):
    pooling: str
    max_tokens: int
    prompt: str
    pools_prompt: bool
    lowercases: bool


@dataclass(frozen=True, eq=False)
class EncoderFiles:
    weights: Path
    settings: dict[str, Path]  # those that exist
    revision: str | None  # the commit, on the Hub

    @cached_property
    def digest(self) -> str:
        """Of everything that decides an embedding."""
        digest = hashlib.sha256(repr(self.usage).encode())
        outside = sorted(self.weights.parent.glob(f"{self.weights.name}?data"))
        for path in (self.weights, *outside, self.settings["tokenizer.json"]):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    @cached_property
    def usage(self) -> Usage:
        """As sentence-transformers reads it. Without its files, tokens are averaged."""
        modules = {module["type"].rpartition(".")[2] for module in self.json("modules.json")}
        if others := modules - {"Transformer", "Pooling", "Normalize"}:
            raise ValueError(
                f"The encoder has a {min(others)} module, which its ONNX file lacks. Pass it as a "
                "SentenceTransformer object."
            )
        pooling, own = self.json("1_Pooling/config.json"), self.json("sentence_bert_config.json")
        marked = [
            key for key, value in pooling.items() if key.startswith("pooling_mode_") and value
        ]
        modes = [POOLINGS.get(key.removeprefix("pooling_mode_"), key) for key in marked]
        modes = modes or [pooling.get("pooling_mode", "mean")]
        if len(modes) > 1 or modes[0] not in POOLINGS.values():
            raise ValueError(
                f"The encoder pools by {modes}. Pass it as a SentenceTransformer object."
            )
        limits = (
            self.json("tokenizer_config.json").get("model_max_length", USUAL_LIMIT),
            self.json("config.json").get("max_position_embeddings", USUAL_LIMIT),
        )
        general = self.json("config_sentence_transformers.json")
        prompts = general.get("prompts") or {}
        return Usage(
            modes[0],
            int(own.get("max_seq_length") or min(limits)),
            prompts.get(general.get("default_prompt_name"), ""),
            pooling.get("include_prompt", True),
            bool(own.get("do_lower_case")),
        )

    def json(self, name: str) -> Any:
        return json.loads(self.settings[name].read_bytes()) if name in self.settings else {}


def find_files(name: str, revision: str | None = None) -> EncoderFiles:
    """`name` is a folder or a model on the Hub, and may go on to one ONNX file within it."""
    if Path(name).exists() or Path(name).is_absolute() or name.startswith("."):
        root, revision = _local_root(Path(name)), None
        weights = Path(name) if name.endswith(".onnx") else None
    else:
        parts = name.split("/")
        own = "/".join(parts[2:])
        root = _download("/".join(parts[:2]), revision, [own] if own else list(USUAL_WEIGHTS))
        weights, revision = root / own if own else None, root.name
    candidates = [weights] if weights else [root / usual for usual in USUAL_WEIGHTS]
    settings = {own: root / own for own in SETTINGS if (root / own).is_file()}
    if not any(map(Path.is_file, candidates)) or "tokenizer.json" not in settings:
        raise FileNotFoundError(
            f"The encoder {name!r} needs tokenizer.json and {candidates[0].relative_to(root)}. For "
            "a model without ONNX files, pass a SentenceTransformer object."
        )
    return EncoderFiles(next(filter(Path.is_file, candidates)), settings, revision)


def _local_root(path: Path) -> Path:
    if not path.exists():
        raise FileNotFoundError(f"The encoder {str(path)!r} does not exist.")
    if path.is_dir():
        return path
    return path.parent if (path.parent / "tokenizer.json").exists() else path.parent.parent


def _download(repository: str, revision: str | None, weights: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    wanted = [*SETTINGS, *weights, *(f"{own}?data" for own in weights)]
    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=wanted))
    except Exception as error:  # Its errors have no common base.
        cause = str(error).partition("\n")[0]
        raise OSError(
            f"The encoder {repository!r} is not a folder, and could not be downloaded from the "
            f"Hugging Face Hub. Check its name and the network. ({cause})"
        ) from error
