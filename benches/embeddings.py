"""Real sentence embeddings of width 384, from two models on the Hugging Face hub."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benches.harness import cached

Vectors = NDArray[np.float32]
Tokens = NDArray[np.int64]
Model = Callable[[Sequence[str]], Vectors]
WIDTH = 384
BATCH = 32


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return scaled


def cached_vectors(name: str, model: Model, texts: Callable[[], Sequence[str]]) -> Vectors:
    path = cached(f"{name}.f32", lambda path: model(texts()).tofile(path))
    return np.fromfile(path, np.float32).reshape(-1, WIDTH)


def download(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def mean_pooled(repository: str, encoder: Callable[[Tokens], Vectors], texts: Sequence[str]) -> Vectors:
    """Each batch has texts of one length, so that none needs padding."""
    from tokenizers import Tokenizer, Truncation

    settings = Tokenizer.from_pretrained(repository)
    settings.padding, settings.truncation = None, Truncation(max_length=128)
    tokenizer = settings.compile()
    tokens = [tokenizer.encode(text).ids for text in texts]
    by_length = defaultdict(list)
    for row, ids in enumerate(tokens):
        by_length[len(ids)].append(row)
    vectors = np.empty((len(texts), WIDTH), np.float32)
    for rows in by_length.values():
        for first in range(0, len(rows), BATCH):
            batch = rows[first : first + BATCH]
            vectors[batch] = encoder(np.array([tokens[row] for row in batch], np.int64)).mean(axis=1)
    return unit(vectors)


def minilm(texts: Sequence[str]) -> Vectors:
    """all-MiniLM-L6-v2, quantised, on one thread."""
    from onnxruntime import InferenceSession, SessionOptions

    repository, options = "Xenova/all-MiniLM-L6-v2", SessionOptions()
    options.intra_op_num_threads = 1
    session = InferenceSession(download(repository, "onnx/model_quantized.onnx"), options)

    def encoder(ids: Tokens) -> Vectors:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(session.run(None, inputs)[0])

    return mean_pooled(repository, encoder, texts)


def e5(texts: Sequence[str]) -> Vectors:
    """e5-small-v2, with the prefix that its authors give for comparing like with like."""
    from safetensors.numpy import load_file

    repository = "intfloat/e5-small-v2"
    bert = Bert(load_file(download(repository, "model.safetensors")))
    return mean_pooled(repository, bert.encode, [f"query: {text}" for text in texts])


class Bert:
    """BERT's forward pass in numpy, which spares the benchmarks PyTorch."""

    LAYERS = 12
    HEADS = 12

    def __init__(self, weights: dict[str, Vectors]) -> None:
        self.weights = weights

    def encode(self, ids: Tokens) -> Vectors:
        word, position, kind = (
            self.weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        states = self.norm("embeddings", word[ids] + position[: ids.shape[1]] + kind[0])
        for layer in (f"encoder.layer.{at}" for at in range(self.LAYERS)):
            attended = self.dense(f"{layer}.attention.output.dense", self.attend(f"{layer}.attention.self", states))
            states = self.norm(f"{layer}.attention.output", states + attended)
            inner = self.dense(f"{layer}.intermediate.dense", states)
            gelu = inner * (1 + np.tanh(0.7978846 * inner * (1 + 0.044715 * inner * inner))) / 2
            states = self.norm(f"{layer}.output", states + self.dense(f"{layer}.output.dense", gelu))
        return states

    def attend(self, name: str, states: Vectors) -> Vectors:
        query, key, value = (
            self.dense(f"{name}.{part}", states).reshape(*states.shape[:2], self.HEADS, -1).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / (WIDTH // self.HEADS) ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Vectors = shares / shares.sum(axis=-1, keepdims=True) @ value
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def dense(self, name: str, states: Vectors) -> Vectors:
        flat = states.reshape(-1, states.shape[-1]) @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]
        return flat.reshape(*states.shape[:2], -1)

    def norm(self, name: str, states: Vectors) -> Vectors:
        centred = states - states.mean(axis=-1, keepdims=True)
        standard = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + 1e-12)
        normed: Vectors = standard * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]
        return normed
