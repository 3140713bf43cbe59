"""Our decoder-only network, templates and search against the transformers library."""

import numpy as np
import pytest
from open_models import write_open_model

from beamchat.engine import Engine
from beamchat.engine.readers import PERSONA
from beamchat.models import networks
from beamchat.models.catalog import ENGLISH, find_model
from beamchat.models.config import MASKED

pytestmark = pytest.mark.slow

LLAMA_3 = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
FAMILIES = {
    "llama": {"num_key_value_heads": 6, "attention_bias": True, "mlp_bias": True},
    "llama 3": {"rope_theta": 500, "rope_scaling": LLAMA_3 | {"original_max_position_embeddings": 64}},
    "qwen2": {"model_type": "qwen2", "tie_word_embeddings": True, "rope_parameters": {"rope_theta": 1e6}},
    "qwen3": {"model_type": "qwen3", "head_dim": 20, "num_key_value_heads": 1, "rms_norm_eps": 1e-2},
}
CONVERSATIONS = [
    ["What is the capital of Japan?"],
    ["Hi!", "Hello! How can I help?", "Is 1234 + 56 more than  1,000?\n\nIt's café time 😀 猫"],
    ["Tell me a fun fact about cats."],
]


@pytest.fixture(scope="module", params=[*FAMILIES, ENGLISH])
def name(request, tmp_path_factory):
    if request.param not in FAMILIES:
        return request.param
    return str(write_open_model(tmp_path_factory.mktemp("family"), **FAMILIES[request.param]))


@pytest.fixture(scope="module")
def reference(name):
    import transformers

    path = find_model(name).path
    network = transformers.AutoModelForCausalLM.from_pretrained(path, dtype="float32")
    # This class follows tokenizer.json. AutoTokenizer drops SmolLM2's digit rule, which shows after two spaces.
    return transformers.PreTrainedTokenizerFast.from_pretrained(path), network


def their_tokens(tokenizer, turns):
    roles = ["system", "user", "assistant", "user"]
    messages = [{"role": role, "content": text} for role, text in zip(roles, [PERSONA, *turns], strict=False)]
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")["input_ids"]


def test_token_ids_are_equal(name, reference):
    chat = find_model(name).chat
    for turns in CONVERSATIONS:
        assert chat.prompt(PERSONA, turns) == their_tokens(reference[0], turns)[0].tolist()


def test_logits_agree(name, reference):
    tokens, network = their_tokens(reference[0], CONVERSATIONS[1]), networks.load(find_model(name))
    length = tokens.shape[1]
    mask = np.triu(np.full((1, 1, length, length), MASKED, np.float32), 1)
    logits, _ = network.decode(tokens.numpy(), np.arange(length)[None], mask, [None] * len(network.blocks))
    np.testing.assert_allclose(logits, reference[1](tokens).logits.detach(), atol=1e-3)


def test_float32_beam_search_gives_the_same_replies(name, reference):
    (tokenizer, network), engine = reference, Engine(name, runtime="keras")
    chat = find_model(name).chat
    # We never write a control token or half a character, and a random model would.
    whole = [token for token in range(network.config.vocab_size) if (text := chat.spelling(token)) and text.isascii()]
    others = sorted({*range(network.config.vocab_size)} - {*whole, tokenizer.eos_token_id}) if name != ENGLISH else None
    for turns, size in zip(CONVERSATIONS, (4, 1, 3), strict=True):
        tokens = their_tokens(tokenizer, turns)
        lengths = {"min_new_tokens": 1 if turns == CONVERSATIONS[0] else 12, "max_new_tokens": 12}
        (found,) = network.generate(tokens, num_beams=size, length_penalty=0, suppress_tokens=others, **lengths)
        ours = engine.reply(turns, size=size, plain=True, alpha=0, min_length=lengths["min_new_tokens"], max_length=12)
        assert ours.text == tokenizer.decode(found[tokens.shape[1] :], skip_special_tokens=True).strip()


def test_int8_is_close_to_float32(name, cache_dir):
    readers = [Engine(name, runtime=runtime, cache_dir=cache_dir).responder().reader for runtime in ("litert", "keras")]
    reply = "The capital of Japan is Tokyo, and how are you today? I am fine, thank you!"
    found, expected = (sum(reader.log_likelihood(turns, reply) for turns in CONVERSATIONS) for reader in readers)
    assert found == pytest.approx(expected, rel=0.03)


def test_english_gets_a_whole_sentence_by_default(cache_dir):
    reply = Engine(cache_dir=cache_dir).reply("What is the capital of Japan?")
    assert reply.options.model == ENGLISH
    assert "Tokyo" in reply.text and reply.text.endswith(".") and len(reply.text.split()) > 3
