"""Turns a text into a vector with a ModernBERT model. No library without torch reads such a model's weights."""

import json
from pathlib import Path

import numpy as np
import tokenizers
from numpy.typing import NDArray

from deskbell.hosting.weights import tensors, to_float32

MOST_TOKENS = 512
TOKEN_TABLE = "embeddings.tok_embeddings.weight"
Floats = NDArray[np.float32]


class Encoder:
    def __init__(self, folder: Path) -> None:
        self._config = config = json.loads((folder / "config.json").read_bytes())
        tokenizers.set_max_threads(1)
        tokenizer = tokenizers.Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.truncation = tokenizers.Truncation(max_length=MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._weights: dict[str, Floats] = {}
        for name, bits in tensors([folder / "model.safetensors"]):
            if name == TOKEN_TABLE:
                self._token_table = bits  # most of the file, and only the rows in use are ever read
            else:
                self._weights[name.removesuffix(".weight")] = np.ascontiguousarray(to_float32(bits).T)
        self._heads = config["num_attention_heads"]
        positions, size = np.arange(MOST_TOKENS), config["hidden_size"] // self._heads
        self._rotations = {}
        for kind in ("global", "local"):
            angles = np.outer(positions, config[f"{kind}_rope_theta"] ** (-np.arange(0, size, 2) / size))
            self._rotations[kind] = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
        is_near = abs(positions[:, None] - positions) <= config["local_attention"] // 2
        self._local_mask = np.where(is_near, 0, -np.inf).astype(np.float32)

    def encode(self, text: str) -> Floats:
        """Return the first token's final state, scaled to length 1. Text past 512 tokens is left out."""
        ids = self._tokenizer.encode(text.encode(errors="replace").decode(), encode_special_tokens=True).ids
        states = self._normalised(to_float32(self._token_table[ids]), "embeddings.norm")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"layers.{number}"
            kind = "local" if number % self._config["global_attn_every_n_layers"] else "global"
            states += self._attention(self._normalised(states, f"{layer}.attn_norm") if number else states, layer, kind)
            states += self._feed_forward(self._normalised(states, f"{layer}.mlp_norm"), layer)
        vector: Floats = self._normalised(states[:1], "final_norm")[0]
        return vector / np.linalg.norm(vector)

    def _attention(self, states: Floats, layer: str, kind: str) -> Floats:
        count = len(states)
        projected = (states @ self._weights[f"{layer}.attn.Wqkv"]).reshape(count, 3, self._heads, -1)
        queries, keys, values = projected.transpose(1, 2, 0, 3)
        queries, keys = self._rotated(queries, kind) * queries.shape[-1] ** -0.5, self._rotated(keys, kind)
        scores = queries @ keys.transpose(0, 2, 1)
        if kind == "local":
            scores += self._local_mask[:count, :count]
        scores -= scores.max(-1, keepdims=True)
        np.exp(scores, out=scores)
        mixed: Floats = (scores @ values / scores.sum(-1, keepdims=True)).transpose(1, 0, 2).reshape(count, -1)
        return mixed @ self._weights[f"{layer}.attn.Wo"]

    def _rotated(self, heads: Floats, kind: str) -> Floats:
        cos, sin = (table[: heads.shape[1]] for table in self._rotations[kind])
        first, second = np.split(heads, 2, axis=-1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)

    def _feed_forward(self, states: Floats, layer: str) -> Floats:
        inputs, gates = np.split(states @ self._weights[f"{layer}.mlp.Wi"], 2, axis=-1)
        half = inputs / 2
        activated: Floats = half * (1 + np.tanh(half))  # SiLU, in a form that cannot overflow
        activated *= gates
        return activated @ self._weights[f"{layer}.mlp.Wo"]

    def _normalised(self, states: Floats, name: str) -> Floats:
        centred: Floats = states - states.mean(-1, keepdims=True)
        spread: Floats = np.sqrt((centred * centred).mean(-1, keepdims=True) + self._config["norm_eps"])
        centred *= self._weights[name] / spread
        return centred
