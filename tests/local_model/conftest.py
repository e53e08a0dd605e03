import json

import pytest


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """A one-layer model of the SmolLM2 family with random weights, as its publisher would lay it out."""
    gguf = pytest.importorskip("gguf", reason="needs the local extra")
    import numpy as np

    folder = tmp_path_factory.mktemp("weights")
    tokens = ["<|im_start|>", "<|im_end|>", *gguf.vocab.bytes_to_unicode().values(), "ab"]
    layer = [f"self_attn.{x}_proj" for x in "qkvo"] + [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    norms = ["layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"]
    shapes = {"embed_tokens": [len(tokens), 64]} | {f"layers.0.{name}": [64, 64] for name in layer}
    header, data, random = {}, b"", np.random.default_rng(0)
    for name, shape in (shapes | {name: [64] for name in norms}).items():
        values = random.normal(size=shape).astype(np.float32)
        if "q_proj" in name:
            values[:] = np.arange(64)[:, None]  # each row holds its number
        raw = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
        data += raw
    head = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(head).to_bytes(8, "little") + head + data)
    settings = {
        "config.json": {
            "model_type": "llama",
            "torch_dtype": "bfloat16",
            "vocab_size": len(tokens),
            "max_position_embeddings": 8192,
            "hidden_size": 64,
            "intermediate_size": 64,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "num_key_value_heads": 2,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10000,
        },
        "tokenizer.json": {
            "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
            "added_tokens": [{"id": n, "content": tokens[n]} for n in (0, 1)],
            "model": {"vocab": {token: n for n, token in enumerate(tokens)}, "merges": ["a b"]},
        },
        "tokenizer_config.json": {"bos_token": tokens[0], "eos_token": tokens[1]},
    }
    for name, content in settings.items():
        (folder / name).write_text(json.dumps(content))
    return folder


@pytest.fixture(scope="session")
def tiny_gguf(tiny_weights, tmp_path_factory):
    from deskbell.local_model.convert import to_gguf

    target = tmp_path_factory.mktemp("gguf") / "tiny.gguf"
    to_gguf(tiny_weights, target)
    return target
