"""Tiny random models in Hugging Face's layout."""

import json

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TEXT = """You are a friendly chat bot. Answer in one or two short sentences. system user assistant
What is the capital of Japan? The capital of Japan is Tokyo. Good morning, how are you today? I am fine, thank you!"""
VOCABULARY = 384  # more than the tokenizer has, as with Qwen


def write_open_model(folder, model_type="llama", **changes):
    from beamchat.models.causal import CausalTransformer
    from beamchat.models.families import CausalShape

    folder.mkdir(exist_ok=True)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=340, special_tokens=CONTROLS, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([TEXT], trainer)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"chat_template": TEMPLATE, "eos_token": "<|im_end|>", "tokenizer_class": "PreTrainedTokenizerFast"}
    config = {
        **{"model_type": model_type, "vocab_size": VOCABULARY, "hidden_size": 48, "intermediate_size": 80},
        **{"num_hidden_layers": 2, "num_attention_heads": 6, "num_key_value_heads": 2, "eos_token_id": 2, **changes},
    }
    for name, fields in {"tokenizer_config.json": settings, "config.json": config}.items():
        (folder / name).write_text(json.dumps(fields), "utf-8")

    random, weights = np.random.default_rng(0), {}
    for name, variable in CausalTransformer(CausalShape.model_validate(config)).named_weights().items():
        shape = variable.shape if "embed" in name else variable.shape[::-1]
        weights[name] = random.normal(1, 0.2, shape) if "norm" in name else random.normal(0, 0.15, shape)
    # Chance alone would write raw bytes and control tokens. Give one axis to favouring words and the end.
    words = [2, *range(len(CONTROLS) + len(alphabet), tokenizer.get_vocab_size())]
    output = weights.get("lm_head.weight", weights["model.embed_tokens.weight"])
    weights["model.embed_tokens.weight"][:, 0] = 2
    output[words, 0] = 4
    save_file({name: array.astype(ml_dtypes.bfloat16) for name, array in weights.items()}, folder / "model.safetensors")
    return folder
