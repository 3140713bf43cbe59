"""The corpus readers, on small files in each corpus's format."""

import io
import json
import math
import tarfile

import pytest

from beamchat.models.dialogues import Exchange
from beamchat.models.errors import BeamchatError
from beamchat.models.training.corpora import QUESTIONS_PER_ANSWER, bits_per_character, read_corpora, read_voice

PERSONA, MULTI_PARTY = "real-persona-chat.tar.xz", "multi-relational-multi-party-chat-corpus.tar.xz"
CHITCHAT, PAIRS = "microsoft-chitchat/friendly.qna", "japanese-corpus/usually/1.csv"

any_line_ends = pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["LF", "BOM, CRLF"])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def dialogue(number, *messages, speakers=("AA", "AB")):
    """A message is text, from each speaker in turn, or a (speaker, text) pair."""
    said = [m if isinstance(m, tuple) else (speakers[i % len(speakers)], m) for i, m in enumerate(messages)]
    utterances = [{"interlocutor_id": speaker, "text": text} for speaker, text in said]
    return {"dialogue_id": number, "interlocutors": speakers, "utterances": utterances}


def read_archive(folder, name, *dialogues):
    files = {f"corpus/dialogues/{index}.json": fields for index, fields in enumerate(dialogues)}
    with tarfile.open(folder / name, "w:xz", preset=0) as archive:
        for path, fields in (files | {"corpus/interlocutors.json": {}}).items():
            member, content = tarfile.TarInfo(path), json.dumps(fields).encode()
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return read_corpora(folder)


def replies(exchanges):
    return [exchange.reply for exchange in exchanges]


def test_persona_chat_holds_out_validation_and_test_dialogues_by_id(tmp_path):
    corpus = read_archive(tmp_path, PERSONA, *(dialogue(n, "やあ", str(n)) for n in (1, 7, 49, 50, 57, 70, 100)))
    assert replies(corpus.training) == ["1", "49", "70"]
    assert replies(corpus.validation) == ["50", "100"]


def test_a_speakers_run_of_messages_is_one_normalised_turn(tmp_path):
    said = dialogue(1, ("AA", "こんにちは！"), ("AA", "ﾈｺ\n好き？"), ("AB", "はい"), ("AA", "私も"))
    assert read_archive(tmp_path, PERSONA, said).training == [
        Exchange(["こんにちは! ネコ 好き?"], "はい"),
        Exchange(["こんにちは! ネコ 好き?", "はい"], "私も"),
    ]


def test_replies_with_a_name_mask_are_left_out(tmp_path):
    messages = ("やあ", "<AB>さん、どうも", "＊＊です", "よろしく")
    corpus = read_archive(tmp_path, PERSONA, dialogue(1, *messages), dialogue(50, *messages))
    assert replies(corpus.training) == replies(corpus.validation) == ["よろしく"]


def test_only_validation_replies_are_limited_to_60_characters(tmp_path):
    messages = ("やあ", "あ" * 60, "い" * 61)
    corpus = read_archive(tmp_path, PERSONA, dialogue(1, *messages), dialogue(50, *messages))
    assert (replies(corpus.training), replies(corpus.validation)) == (["あ" * 60, "い" * 61], ["あ" * 60])


def test_training_drops_replies_that_bring_up_covid_but_validation_keeps_them(tmp_path):
    messages = ("旅行した?", "コロナで無理でした", "ワクチンは打った?", "はい", "ＰＣＲも受けた")
    corpus = read_archive(tmp_path, PERSONA, dialogue(1, *messages), dialogue(50, *messages))
    assert replies(corpus.training) == ["ワクチンは打った?", "はい"]
    assert len(corpus.validation) == 4


def test_multi_party_chat_loses_mentions_and_replies_with_nicknames(tmp_path):
    messages = ("@たぬき 元気?", "＠きつねさん 元気だよ", "たぬきは早起きだね", "@うさぎ", "そうだね")
    corpus = read_archive(tmp_path, MULTI_PARTY, dialogue(50, *messages, speakers=("きつね", "たぬき", "うさぎ")))
    assert corpus.training == [
        Exchange(["元気?"], "元気だよ"),
        Exchange(["元気?", "元気だよ", "たぬきは早起きだね"], "そうだね"),
    ]
    assert corpus.validation == []


@any_line_ends
def test_chitchat_pairs_each_question_with_its_answer_up_to_a_limit(tmp_path, start, newline):
    lines = ["# ? 誰？", "- 名前は？", "", "```markdown", "ボットです。", "```", ""]
    lines += ["# ? 元気？", *(f"- 元気{n}" for n in range(100)), "", "```markdown", "元気です！", "```"]
    write(tmp_path / CHITCHAT, start + newline.join(lines))
    training = read_corpora(tmp_path).training
    assert training[:2] == [Exchange(["誰?"], "ボットです。"), Exchange(["名前は?"], "ボットです。")]
    assert replies(training[2:]) == ["元気です!"] * QUESTIONS_PER_ANSWER


@any_line_ends
def test_csv_pairs_may_have_quotes_blank_lines_and_empty_cells(tmp_path, start, newline):
    write(tmp_path / PAIRS, start + newline.join(["おはよう,やあ,", "", "独り言", '"a, b","c', 'd"', ""]))
    assert read_corpora(tmp_path).training == [Exchange(["おはよう"], "やあ"), Exchange(["a, b"], "c d")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        pytest.param(PERSONA, b"not an archive", id="not an archive"),
        pytest.param(PAIRS, "おはよう,やあ".encode("shift_jis"), id="Shift JIS"),
        pytest.param(PAIRS, '"never closed,' + "a,b\n" * 50_000, id="unclosed quote"),
        pytest.param(CHITCHAT, "# ? 誰".encode("utf-16"), id="UTF-16"),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, name, content):
    write(tmp_path / name, content)
    with pytest.raises(BeamchatError, match=f"Cannot read .*{name.rpartition('/')[2]}"):
        read_corpora(tmp_path)


def test_a_dialogue_that_lacks_a_field_is_reported(tmp_path):
    with pytest.raises(BeamchatError, match=f"{PERSONA}.*utterances"):
        read_archive(tmp_path, PERSONA, {"dialogue_id": 1, "interlocutors": ["AA", "AB"]})


@pytest.mark.parametrize("read", [read_corpora, read_voice])
def test_an_empty_or_missing_folder_is_reported(tmp_path, read):
    for folder in (tmp_path, tmp_path / "missing"):
        with pytest.raises(BeamchatError, match="Found no dialogues"):
            read(folder)


@any_line_ends
def test_voice_dialogues_teach_only_the_bots_turns(tmp_path, start, newline):
    lines = ['["おはよう！", "やあ", "元気？", "うん", "またね"]', "", '["一行\u2028二行", "はい"]', ""]
    write(tmp_path / "chats.jsonl", start + newline.join(lines))
    assert read_voice(tmp_path).training == [
        Exchange(["おはよう!"], "やあ"),
        Exchange(["おはよう!", "やあ", "元気?"], "うん"),
        Exchange(["一行 二行"], "はい"),
    ]


def test_voice_dialogues_with_one_opening_are_held_out_together(tmp_path):
    for reply in ("a", "b"):
        write(tmp_path / f"{reply}.jsonl", "\n".join(json.dumps([f"話題{n}", reply]) for n in range(1000)))
    corpus = read_voice(tmp_path)
    seen, held_out = ({exchange.context[0] for exchange in part} for part in (corpus.training, corpus.validation))
    assert not seen & held_out
    assert 10 <= len(held_out) <= 30
    assert len(corpus.training) + len(corpus.validation) == 2000


@pytest.mark.parametrize("line", [b'["a", "b"', b'{"a": "b"}', b'["a", 1]', b'"ab"', b"[]", b'["\x82\xa0", "b"]'])
def test_a_bad_voice_line_is_reported_by_file_and_number(tmp_path, line):
    write(tmp_path / "chats.jsonl", b'["a", "b"]\n\n' + line)
    with pytest.raises(BeamchatError, match=r"chats\.jsonl, line 3"):
        read_voice(tmp_path)


def test_bits_per_character_counts_only_the_replies_characters():
    exchanges = [Exchange(["とても長い文脈"], "はい"), Exchange(["a"], "うんうん")]
    assert bits_per_character(18 * math.log(2), exchanges) == pytest.approx(3)


@pytest.mark.slow
def test_the_public_corpora_have_7807_validation_replies(shared):
    assert len(read_corpora(shared / "corpora").validation) == 7807
