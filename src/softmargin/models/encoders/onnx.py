"""A transformer that ONNX Runtime runs on the CPU."""

import mmap
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin.models.encoders.files import EncoderFiles
from softmargin.system.threads import Pool

Vectors = NDArray[np.float32]
TOKENS_IN_A_BATCH = 384  # Its activations then stay in the cache.
CHARACTERS_PER_TOKEN = 100  # at most; what lies beyond is not even split into tokens


class OnnxEncoder:
    """A batch holds texts of one length. It needs no padding, so no text depends on another."""

    def __init__(self, files: EncoderFiles) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self.usage = files.usage
        tokenizer = Tokenizer.from_file(str(files.settings["tokenizer.json"]))
        tokenizer.padding, tokenizer.truncation = None, Truncation(self.usage.max_tokens)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Our threads take whole batches, which is faster.
        try:
            self._session = onnxruntime.InferenceSession(
                files.weights, options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # Its errors have no common base.
            raise ValueError(f"{files.weights} is not a usable ONNX model: {error}") from None
        self._inputs = [given.name for given in self._session.get_inputs()]
        with (
            files.weights.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as graph,
        ):
            # Such a model scales its activations by the largest in the batch.
            self._batch_tokens = 1 if graph.find(b"DynamicQuantize") >= 0 else TOKENS_IN_A_BATCH
        skips_prompt = self.usage.prompt and not self.usage.pools_prompt
        self._first_pooled = len(self._tokens([""])[0]) - 1 if skips_prompt else 0

    def encode(
        self, texts: Sequence[str], threads: int, on_done: Callable[[int], None]
    ) -> tuple[Vectors, int]:
        """Also returns how many texts filled the limit on tokens."""
        tokens, by_length = self._tokens(texts), defaultdict(list)
        for row, own in enumerate(tokens):
            by_length[len(own)].append(row)
        batches = [
            rows[start : start + step]
            for length, rows in sorted(by_length.items(), reverse=True)
            for step in [max(1, self._batch_tokens // max(length, 1))]
            for start in range(0, len(rows), step)
        ]
        parts = []
        with Pool(threads) as pool:
            run = pool.map if threads > 1 and len(batches) > 1 else map
            for part in run(lambda rows: self._pooled([tokens[row] for row in rows]), batches):
                parts.append(part)
                on_done(len(part))
        vectors = np.concatenate(parts)[np.argsort(np.concatenate(batches))]
        return vectors, len(by_length[self.usage.max_tokens])

    def _tokens(self, texts: Sequence[str]) -> list[list[int]]:
        prompt, longest = self.usage.prompt, CHARACTERS_PER_TOKEN * self.usage.max_tokens
        whole = [
            (prompt + text[:longest]).strip().encode(errors="replace").decode() for text in texts
        ]
        texts = [text.lower() for text in whole] if self.usage.lowercases else whole
        return [list(encoding.ids) for encoding in self._tokenizer.encode_batch(texts)]

    def _pooled(self, tokens: list[list[int]]) -> Vectors:
        ids = np.array(tokens, np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape)[1],
        }
        states: Any = self._session.run(None, {name: known[name] for name in self._inputs})[0]
        if states.ndim == 3:
            pooled = states[:, min(self._first_pooled, ids.shape[1] - 1) :]
            match self.usage.pooling:
                case "cls":
                    states = states[:, 0]
                case "lasttoken":
                    states = states[:, -1]
                case mode:
                    states = pooled.max(axis=1) if mode == "max" else pooled.mean(axis=1)
        return np.asarray(states, np.float32)
