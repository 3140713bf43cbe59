"""The models of the race, and each peer's copy of their weights: `python benchmarks/exports.py FOLDER`."""

import json
import subprocess
import sys
from pathlib import Path

import keras
import no_telemetry  # noqa: F401
import to_ctranslate2
from ctranslate2.converters import TransformersConverter

from beamchat.models.catalog import ENGLISH, find_model
from beamchat.models.config import Architecture, ModelConfig
from beamchat.models.folder import ModelFolder
from beamchat.models.networks import load
from beamchat.models.tokenizer import Tokenizer
from beamchat.models.training.corpora import read_voice
from beamchat.models.transformer import Transformer

BASE = Architecture(vocabulary=32_000, width=512, heads=8, feed_forward=2048, encoder_layers=6, decoder_layers=6)


def write_base(folder: ModelFolder) -> None:
    exchanges = read_voice(Path(__file__).parents[1] / "data/model-written").training
    tokenizer = Tokenizer.learn(
        (text for context, reply in exchanges for text in (context[-1], reply)), BASE.vocabulary
    )
    keras.utils.set_random_seed(0)
    folder.write(ModelConfig(architecture=BASE), tokenizer, Transformer(BASE).serialize())


def export_english(out: Path) -> None:
    model = find_model(ENGLISH)
    TransformersConverter(str(model.path)).convert(str(out / "ctranslate2"), force=True)
    # As for our own networks, each token is spelled as its id.
    vocabulary, config = out / "ctranslate2/vocabulary.json", out / "ctranslate2/config.json"
    ids = {token: str(number) for number, token in enumerate(json.loads(vocabulary.read_bytes()))}
    named = {
        key: ids[token] if key.endswith("_token") else token for key, token in json.loads(config.read_bytes()).items()
    }
    vocabulary.write_text(json.dumps([*ids.values()]), "utf-8")
    config.write_text(json.dumps(named), "utf-8")
    options = ["--model", model.path, "--task", "text-generation-with-past", "--weight-format", "int8"]
    optimum = Path(sys.executable).with_name("optimum-cli")
    subprocess.run([optimum, "export", "openvino", *options, out / "openvino"], check=True)


if __name__ == "__main__":
    work = Path(sys.argv[1])
    to_ctranslate2.export(load(find_model("ja")), work / "bundled/ctranslate2")
    if not (work / "base/ctranslate2").exists():
        write_base(base := ModelFolder(work / "base"))
        to_ctranslate2.export(load(base), work / "base/ctranslate2")
    if not (work / "smollm2/openvino/openvino_model.xml").exists():
        export_english(work / "smollm2")
