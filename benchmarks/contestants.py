"""Each engine behind one interface, text in to text out, in a process of its own that `race.py` starts.

Each line of input is `[method, *arguments]`, and each line of output is `[result, milliseconds]`.
A `length` forces that many tokens; without one, a reply ends where the model ends it.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import no_telemetry  # noqa: F401
import numpy as np

from beamchat.engine import Engine, Pool, Request
from beamchat.engine.readers import PERSONA
from beamchat.models.catalog import find_model
from beamchat.models.folder import ModelFolder
from beamchat.models.tokenizer import Control, polish

NEVER_WRITTEN = 16  # a control token of SmolLM2's, for source code


class Contestant:
    def __init__(self, model: str, exports: str, **settings) -> None:
        self.name, self.model, self.exports = model, find_model(model), Path(exports)
        self.ours = isinstance(self.model, ModelFolder)
        self.spell = self.model.tokenizer.spelling if self.ours else self.model.chat.spelling
        self.shared = 0 if self.ours else len(os.path.commonprefix([self.tokens("a"), self.tokens("1")]))  # noqa: RUF071
        self.load(**settings)

    def tokens(self, prompt: str) -> list[int]:
        if self.ours:
            return self.model.tokenizer.source([prompt], self.model.config)
        return self.model.chat.prompt(PERSONA, [prompt])

    def prompt_length(self, prompts: list[str]) -> float:
        """The mean number of tokens after the system prompt."""
        return sum(len(self.tokens(prompt)) - self.shared for prompt in prompts) / len(prompts)

    def text(self, tokens) -> str:
        text = b"".join(self.spell(int(token)) for token in tokens).decode(errors="replace")
        return polish(text) if self.ours else text.strip()

    def reply(self, *task) -> list[str]:
        return [self.text(tokens) for tokens in self.search(*task)]

    def count(self, *task) -> list[int]:
        """The number of tokens in each reply."""
        return [len(tokens) for tokens in self.search(*task)]

    def limits(self, length: int | None) -> tuple[int, int]:
        return length or 1, length or self.model.decoding.max_length


class Beamchat(Contestant):
    def load(self, **settings) -> None:
        self.engine = Engine(self.name, **settings)

    def requests(self, prompts, size, length) -> list[dict]:
        least, most = self.limits(length)
        options = {"size": size, "alpha": 0, "plain": True, "min_length": least, "max_length": most}
        return [{"context": [prompt], **options} for prompt in prompts]

    def reply(self, *task) -> list[str]:
        return [reply.text for reply in self.engine.answer([*map(Request.from_json, self.requests(*task))])]

    def count(self, *task) -> list[int]:
        counts = []
        for reply in self.engine.answer([Request.from_json(each | {"trace": True}) for each in self.requests(*task)]):
            node, count = next(node for node in reply.tree if node.rank == 0), 1
            while node.parent is not None:
                node, count = reply.tree[node.parent], count + 1
            counts.append(count)
        return counts

    def score(self, prompt: str, reply: str) -> float:
        return self.engine.responder().reader.log_likelihood([prompt], reply)


class BeamchatPool(Beamchat):
    def load(self, **settings) -> None:
        self.loop = asyncio.new_event_loop()
        self.pool = self.loop.run_until_complete(Pool(self.name, **settings).__aenter__())

    def reply(self, *task) -> list[str]:
        async def replies():
            return await asyncio.gather(*(self.pool.reply(**request) for request in self.requests(*task)))

        return [reply.text for reply in self.loop.run_until_complete(replies())]


class JsonLines(Beamchat):
    def load(self) -> None:
        command = [Path(sys.executable).with_name("beamchat"), "reply", "--jsonl", "--model", self.name]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def reply(self, *task) -> list[str]:
        requests = self.requests(*task)
        self.process.stdin.write("".join(f"{json.dumps(request)}\n" for request in requests).encode())
        self.process.stdin.flush()
        return [json.loads(self.process.stdout.readline())["reply"] for _ in requests]


class CTranslate2(Contestant):
    """Its exported vocabularies spell each token as its id."""

    def load(self, compute_type="int8", intra=1, inter=1, parts=1, mkl=False, suppress=False) -> None:
        """`suppress` rules out what our search never writes, and random weights would: control tokens and raw bytes."""
        unwritten = [
            token for token in range(len(Control) + 256) if token != Control.END and not self.spell(token).isalnum()
        ]
        self.suppressed = [[str(token)] for token in unwritten] if suppress else None
        if mkl:
            os.environ.update(CT2_USE_MKL="1", CT2_PACKED_GEMM="1", CT2_USE_EXPERIMENTAL_PACKED_GEMM="1")
        import ctranslate2

        kind, self.parts = ctranslate2.Translator if self.ours else ctranslate2.Generator, max(inter, parts)
        folder = str(self.exports / "ctranslate2")
        self.engine = kind(folder, compute_type=compute_type, intra_threads=intra, inter_threads=inter)

    def search(self, prompts, size, length) -> list[list[str]]:
        least, most = self.limits(length)
        rows = [[str(int(token)) for token in self.tokens(prompt)] for prompt in prompts]
        options = {"beam_size": size, "length_penalty": 0, "max_batch_size": -(-len(rows) // self.parts)}
        if self.ours:
            options["suppress_sequences"] = self.suppressed
            results = self.engine.translate_batch(rows, min_decoding_length=least, max_decoding_length=most, **options)
            return [result.hypotheses[0] for result in results]
        results = self.engine.generate_batch(
            [row[self.shared :] for row in rows],
            static_prompt=rows[0][: self.shared],
            min_length=least,
            max_length=most,
            end_token=[NEVER_WRITTEN] if length else None,  # its beam search ends before min_length
            include_prompt_in_result=False,
            **options,
        )
        return [result.sequences[0] for result in results]

    def score(self, prompt: str, reply: str) -> float:
        source = [str(int(token)) for token in self.tokens(prompt)]
        if self.ours:
            return sum(
                self.engine.score_batch([source], [[*map(str, self.model.tokenizer.encode(reply))]])[0].log_probs
            )
        target = [*map(str, [*self.model.chat.encode(reply), self.model.end_of_turn])]
        return sum(self.engine.score_batch([source + target])[0].log_probs[-len(target) :])


class OpenVino(Contestant):
    def load(self, threads, prefix_cache=False) -> None:
        import openvino_genai

        settings = {"INFERENCE_NUM_THREADS": threads, "ATTENTION_BACKEND": "PA" if prefix_cache else "SDPA"}
        self.pipeline = openvino_genai.LLMPipeline(str(self.exports / "openvino"), "CPU", **settings)

    def search(self, prompts, size, length):
        import openvino
        import openvino_genai

        least, most = self.limits(length)
        inputs = openvino_genai.TokenizedInputs(*map(openvino.Tensor, left_padded([*map(self.tokens, prompts)])))
        options = {"num_beams": size, "min_new_tokens": least, "max_new_tokens": most, "length_penalty": 0.0}
        options |= {"eos_token_id": NEVER_WRITTEN, "stop_token_ids": {NEVER_WRITTEN}} if length else {}
        return self.pipeline.generate(inputs, **options).tokens


class Transformers(Contestant):
    def load(self, threads, dtype="float32") -> None:
        import torch
        import transformers

        torch.set_num_threads(threads)
        self.network = transformers.AutoModelForCausalLM.from_pretrained(self.model.path, dtype=dtype)

    def search(self, prompts, size, length):
        import torch

        least, most = self.limits(length)
        ids, mask = map(torch.from_numpy, left_padded([*map(self.tokens, prompts)]))
        options = {"num_beams": size, "length_penalty": 0.0} if size > 1 else {}
        rows = self.network.generate(ids, attention_mask=mask, min_new_tokens=least, max_new_tokens=most, **options)
        return rows[:, ids.shape[1] :]


class Article(Contestant):
    """The article's method: for each token, Keras's `predict` runs the whole decoder again, one request at a time."""

    def load(self) -> None:
        from beamchat.models.networks import load

        self.network = load(self.model)

    def search(self, prompts, size, length):
        return [self.search_one(self.tokens(prompt), size, *self.limits(length))[1:] for prompt in prompts]

    def search_one(self, source, size, least, most) -> list[int]:
        beams = [(0.0, [Control.START])]
        for at in range(most):
            rows = (
                self.rows([source] * len(beams), self.model.shape.source_length),
                self.rows([b for _, b in beams], most),
            )
            logits = self.network.predict(rows, verbose=0)[:, at]
            logs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
            logs[:, Control.END] -= np.inf if at < least else 0
            totals = logs + [[total] for total, _ in beams]
            best = zip(*np.unravel_index(np.argsort(-totals, axis=None)[:size], totals.shape), strict=True)
            beams = [(totals[parent, token], [*beams[parent][1], token]) for parent, token in best]
            if beams[0][1][-1] == Control.END:
                break
        return beams[0][1]

    def rows(self, sequences, width):
        rows = np.zeros((len(sequences), 3, width), np.int32)
        for row, tokens in zip(rows, sequences, strict=True):
            row[:, : len(tokens)] = tokens, range(len(tokens)), [1] * len(tokens)
        return rows


def left_padded(rows):
    width = max(map(len, rows))
    mask = np.array([[0] * (width - len(row)) + [1] * len(row) for row in rows], np.int64)
    return np.array([[0] * (width - len(row)) + row for row in rows], np.int64), mask


if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    contestant = globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        began = time.perf_counter()
        result = getattr(contestant, method)(*arguments)
        print(json.dumps([result, (time.perf_counter() - began) * 1000]), file=answers, flush=True)
