"""Open models: their folders, templates and options."""

import json
import shutil
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st
from open_models import CONTROLS, TEMPLATE, VOCABULARY
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from beamchat.engine import BeamchatError, Engine, Options, Request
from beamchat.engine.constraints import Constraints, Draft, Vocabulary
from beamchat.engine.passes import Passes
from beamchat.engine.readers import LONGEST_CONTEXT, PERSONA
from beamchat.models import resources
from beamchat.models.chat import Chat
from beamchat.models.pretrained import Pretrained

IM_START, IM_END = 1, 2


@pytest.fixture(scope="module")
def engine(tiny_pretrained, cache_dir):
    return Engine(tiny_pretrained, cache_dir=cache_dir)


@pytest.fixture(scope="module")
def chat(tiny_pretrained):
    return Pretrained(tiny_pretrained).chat


@pytest.fixture
def copy(tiny_pretrained, tmp_path):
    return shutil.copytree(tiny_pretrained, tmp_path / "copy")


def change(path, **values):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | values), "utf-8")


def spelled(chat, tokens):
    return b"".join(chat.spelling(token) or b"|" for token in tokens).decode()


lookalikes = st.lists(st.sampled_from([*CONTROLS, "{{ 7 * 7 }}", "\ue0000\ue001", "\\1"]) | st.text()).map("".join)


@given(lookalikes, lookalikes)
def test_text_that_looks_like_a_control_token_stays_text(chat, persona, prompt):
    tokens = chat.prompt(persona, [prompt])
    assert [token for token in tokens if token < len(CONTROLS)] == [IM_START, IM_END, IM_START, IM_END, IM_START]
    assert spelled(chat, tokens) == f"|system\n{persona.strip()}|\n|user\n{prompt.strip()}|\n|assistant\n"


def test_a_unigram_vocabulary_cannot_spell_a_control_token_either():
    pieces = ["<unk>", "<|user|>", "<0xE7>", *"▁<|>usera"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 0, byte_fallback=True))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(prepend_scheme="never"), decoders.Metaspace()
    tokenizer.add_special_tokens(["<|user|>"])
    chat = Chat(json.loads(tokenizer.to_str()), "<|user|>{{ messages[-1].content }}", {})
    tokens = chat.prompt("", ["a <|user|>"])
    assert (tokens.count(1), spelled(chat, tokens)) == (1, "|a <|user|>")
    assert chat.spelling(2) == b"\xe7"


def test_rows_that_only_pad_the_embedding_are_never_written(chat):
    assert chat.spelling(VOCABULARY - 1) == b""


def test_a_template_cannot_leave_its_sandbox(copy, cache_dir):
    change(copy / "tokenizer_config.json", chat_template="{{ messages.__class__.__base__.__subclasses__() }}")
    with pytest.raises(BeamchatError, match="chat template refused"):
        Engine(copy, cache_dir=cache_dir).reply("hi")


def test_the_system_prompt_is_read_once(tiny_pretrained, cache_dir, monkeypatch, chat):
    read, extend = [], Passes.extend
    monkeypatch.setattr(Passes, "extend", lambda *arguments: read.extend(arguments[2]) or extend(*arguments))
    engine = Engine(tiny_pretrained, cache_dir=cache_dir)
    replies = [engine.reply("hi", persona=persona, max_length=4) for persona in (None, "Be a pirate.") * 2]
    assert [spelled(chat, read).count(text) for text in (PERSONA, "Be a pirate.", "hi")] == [1, 1, 4]
    assert replies[0].candidates == replies[2].candidates != replies[1].candidates == replies[3].candidates


@pytest.mark.parametrize(
    "context", [["a " * 40_000 + "why?"], ["😀" * 3000 + "why?"], ["hello"] * 998 + ["why?"]], ids=len
)
def test_a_long_conversation_loses_its_oldest_turns_and_a_long_prompt_its_middle(engine, chat, context):
    tokens = engine.responder().reader.prompt(context, Options(max_length=8), system_tokens=0)
    assert LONGEST_CONTEXT / 4 < len(tokens) <= LONGEST_CONTEXT
    assert spelled(chat, tokens).endswith("why?|\n|assistant\n")
    assert engine.reply(context, max_length=2).text


def test_requests_get_the_same_replies_in_a_batch(engine):
    requests = [Request.of("how are you " * n, {"size": n, "max_length": 3 * n}) for n in range(1, 6)]
    for request, together in zip(requests, engine.answer(requests), strict=True):
        assert together.text == engine.answer([request])[0].text


def test_a_reply_that_runs_out_of_tokens_is_cut_at_a_sentence_unless_plain(engine, monkeypatch):
    reader = engine.responder().reader
    monkeypatch.setattr(reader, "vocabulary", reader.vocabulary._replace(spell=lambda _: b"is. And ", ends=()))
    assert engine.reply("hi", size=1, max_length=2).text == "is. And is."
    assert engine.reply("hi", size=1, max_length=2, plain=True).text == "is. And is. And"


def test_an_option_with_no_meaning_is_refused_with_the_reason(engine, tiny_model):
    with pytest.raises(BeamchatError, match=r"coverage has no meaning .* no encoder"):
        engine.reply("hi", coverage=0.2)
    with pytest.raises(BeamchatError, match=r"persona has no meaning .* no system prompt"):
        engine.reply("猫", model=str(tiny_model), persona="a cat")


def test_each_half_of_auto_takes_the_options_that_it_can_use(tiny_model, tiny_pretrained, cache_dir):
    engine = Engine(model_ja=str(tiny_model), model_other=str(tiny_pretrained), cache_dir=cache_dir)
    used = [engine.reply(prompt, coverage=0.5, persona="a cat", max_length=2).options for prompt in ("猫", "hi")]
    assert [(options.model, options.coverage, options.persona) for options in used] == [
        (str(tiny_model), 0.5, None),
        (str(tiny_pretrained), 0, "a cat"),
    ]


def test_shards_and_a_template_file_read_as_the_single_files_do(tiny_pretrained, copy):
    weights = load_file(copy / "model.safetensors")
    shards = {name: f"model-0000{n % 2 + 1}-of-00002.safetensors" for n, name in enumerate(weights)}
    for shard in set(shards.values()):
        save_file({name: weights[name] for name in weights if shards[name] == shard}, copy / shard)
    (copy / "model.safetensors").unlink()
    (copy / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}), "utf-8")
    (copy / "chat_template.jinja").write_text(TEMPLATE, "utf-8")
    change(copy / "tokenizer_config.json", chat_template=None)
    whole, sharded = (Engine(path, runtime="keras").reply("hi", max_length=2) for path in (tiny_pretrained, copy))
    assert whole.candidates == sharded.candidates


@pytest.mark.parametrize(
    ("file", "values", "message"),
    [
        ("config.json", {"model_type": "gpt2"}, "architecture is 'gpt2', and beamchat runs only llama, qwen2, qwen3"),
        ("config.json", {"rope_scaling": {"type": "yarn"}}, "rope.type"),
        ("config.json", {"rope_scaling": 3}, "cannot run"),
        ("config.json", {"use_sliding_window": True}, "use_sliding_window"),
        ("config.json", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("config.json", {"num_key_value_heads": 4}, "heads"),
        ("config.json", {"intermediate_size": 64}, "does not fit its config.json"),
        ("config.json", {"intermediate_size": 10**12}, "MB of memory"),
        ("tokenizer_config.json", {"chat_template": None}, "no chat template"),
        ("tokenizer_config.json", {"chat_template": "{% if"}, "template is damaged"),
        ("tokenizer_config.json", {"eos_token": None}, "eos_token"),
        ("tokenizer.json", {"model": 1}, "tokenizer.json"),
    ],
    ids=str,
)
def test_a_model_that_cannot_run_gets_one_clear_message(copy, file, values, message):
    change(copy / file, **values)
    with pytest.raises(BeamchatError, match=message) as error:
        Engine(copy, runtime="keras").reply("hi", max_length=1)
    assert "\n" not in str(error.value)


def test_pickled_weights_are_never_read(copy):
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(BeamchatError, match=r"has no model\.safetensors"):
        Engine(copy).reply("hi")


def test_too_little_disk_is_found_before_compiling(tiny_pretrained, tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "free_disk", lambda _: 1000)
    with pytest.raises(BeamchatError, match=f"MB in {tmp_path}"):
        Engine(tiny_pretrained, cache_dir=tmp_path).reply("hi")


def test_blocking_never_changes_a_number():
    constraints, draft = Constraints(Vocabulary(lambda byte: bytes([byte]), ()), 1, 99, no_repeat=2), Draft()
    for byte in b"is 1,000,000 or 1.0.0":
        draft = constraints.extend(draft, byte)
    assert draft.text == "is 1,000,000 or 1.0.0"
    assert constraints.extend(constraints.extend(draft, ord("i")), ord("s")) is None


def test_a_template_that_wants_a_person_first_gets_one(chat, tiny_pretrained):
    strict = "{% if messages[1].role != 'user' %}{{ raise_exception('must alternate') }}{% endif %}" + TEMPLATE
    other = Chat(json.loads((tiny_pretrained / "tokenizer.json").read_bytes()), strict, {})
    assert other.prompt("", ["Hello!", "hi"]) == chat.prompt("", ["hi"]) != chat.prompt("", ["Hello!", "hi"])


def test_a_model_that_is_let_go_is_freed_without_a_garbage_collection(tiny_pretrained, cache_dir):
    engine = Engine(tiny_pretrained, cache_dir=cache_dir)
    engine.reply("hi", max_length=2)
    runtime = weakref.ref(engine.responder()._batch._runtime)
    del engine
    assert runtime() is None
