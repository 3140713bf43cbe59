"""The readers of JSON, YAML, QnA and archives, and what all the readers share."""

import hashlib
import io
import json
import tarfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from test_dialogues_tables import read, turns

from beamchat.models.dialogues import FORMATS, Exchange, ReadOptions, limits, read_dialogues
from beamchat.models.dialogues.chat_json import to_line
from beamchat.models.errors import BeamchatError
from beamchat.models.folder import CONFIG, TOKENIZER, WEIGHTS

texts = st.one_of(
    st.text(st.sampled_from("ab あ😀,:#-[]{}*&!\\\"'\n\u2028\x1b"), min_size=1).map(str.strip).filter(bool),
    st.sampled_from(["no", "007", "NA", "null", "~", "2024-01-02", "1e3"]),
)
dialogues = st.lists(st.lists(texts, min_size=2, max_size=5), min_size=1, max_size=4)
savings = st.sampled_from([lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n"])
quick = settings(max_examples=50)


def chat(*said):
    return json.dumps({"messages": [{"role": role, "content": content, **more} for role, content, more in said]})


def user(content):
    return "user", content, {}


def bot(content, **more):
    return "assistant", content, more


def archive(*chats):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:xz", preset=0) as tar:
        for number, said in enumerate(chats, 1):
            utterances = [{"interlocutor_id": "AB"[index % 2], "text": text} for index, text in enumerate(said)]
            content = json.dumps({"dialogue_id": number, "interlocutors": ["A", "B"], "utterances": utterances})
            member = tarfile.TarInfo(f"corpus/dialogues/{number}.json")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content.encode()))
    return file.getvalue()


@quick
@given(
    said=dialogues,
    keys=st.sampled_from(
        [("messages", "role", "content", "user", "assistant"), ("conversations", "from", "value", "human", "GPT")]
    ),
    layout=st.sampled_from(["lines", "array", "indented", "stream"]),
    bot_opens=st.booleans(),
    save=savings,
)
def test_any_chat_with_roles_reads_back_and_survives_jsonl(said, keys, layout, bot_opens, save):
    name, role, content, *roles = keys
    said = [["hi"] * bot_opens + dialogue for dialogue in said]
    records = [
        {name: [{role: roles[(index + bot_opens) % 2], content: text} for index, text in enumerate(dialogue)]}
        for dialogue in said
    ]
    indent = 2 if layout in ("indented", "stream") else None
    documents = records if layout in ("lines", "stream") else [records]
    reading = read(save("\n".join(json.dumps(one, indent=indent, ensure_ascii=False) for one in documents)), "a.json")
    assert [dialogue.turns for dialogue in reading.dialogues] == said
    assert [reply for _, reply in reading.exchanges()] == [text for one in said for text in one[1 + bot_opens :: 2]]
    again = read(save("\n".join(map(to_line, reading.dialogues))), "b.jsonl")
    assert list(again.exchanges()) == list(reading.exchanges())


def test_only_the_assistants_words_are_learned():
    said = [("system", "Be kind.", {}), user("Hi"), user([{"type": "text", "text": "Rain?"}])]
    said += [bot(None, tool_calls=[{}]), ("tool", "{}", {}), bot("Yes."), user("Sure?"), bot("No.", weight=0)]
    reading = read(chat(*said), "a.jsonl")
    assert reading.dialogues[0].turns == ["Hi\nRain?", "Yes.", "Sure?", "No."]
    assert list(reading.exchanges()) == [Exchange(["Hi\nRain?"], "Yes.")]
    assert reading.sources[0].notes == ["system and tool messages left out: 3"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"messages": [', "not valid JSON"),
        ('["a", "b"] ["c", "d"]', "not valid JSON"),
        ('{"text": "a"}', '"messages"'),
        ('{"messages": ["a", "b"]}', '"role"'),
        ('["a", 1]', "only strings"),
        ('["a", "b", " ", "d"]', "turn 3 is empty"),
        ('["a", "\\ud83d"]', "surrogate"),
        pytest.param(json.dumps(["a"] * 1001), "1,000 turns", id="too many turns"),
        (chat(user("a"), bot(None, function_call={"name": "f"})), "no reply"),
        (chat(bot("a"), user("b")), "no reply"),
        (chat(user(""), bot("b")), "message 1 is empty"),
        (chat(user([{"type": "image_url"}]), bot("b")), "other than text"),
        (chat(("narrator", "a", {}), bot("b")), "'narrator'"),
    ],
)
def test_a_bad_line_of_json_is_skipped_with_its_reason(line, reason):
    reading = read(f'["a", "b"]\n\n{line}\n["c", "d"]', "a.jsonl")
    (skipped,) = reading.skipped
    assert (len(reading.dialogues), skipped.line) == (2, 3) and reason in skipped.reason


def test_records_in_an_array_have_line_numbers():
    reading = read('[\n ["a",\n  "b"],\n 5,\n ["c", "d"]\n]', "a.json")
    assert [row.line for row in (*reading.dialogues, *reading.skipped)] == [2, 5, 4]


@quick
@given(said=dialogues, flow=st.booleans(), unicode=st.booleans(), save=savings)
def test_any_chatterbot_file_reads_back(said, flow, unicode, save):
    content = {"categories": ["a"], "conversations": said}
    assert turns(save(yaml.safe_dump(content, default_flow_style=flow, allow_unicode=unicode)), "a.yml") == said


def test_yaml_stays_as_typed_and_says_what_it_could_not_keep():
    rows = ["- &a [no, 007, 2024-01-02, ~]", "- *a", "- - Note: this\n  - b", "- - !help me\n  - b", "- alone"]
    reading = read("\n".join(["conversations:", *rows, "- - Best?", "  - We're #1"]), "a.yaml")
    assert [dialogue.turns for dialogue in reading.dialogues[:2]] == [["no", "007", "2024-01-02", "~"]] * 2
    assert [reply for _, reply in reading.exchanges()][:3] == ["007", "2024-01-02", "~"]
    assert [row.line for row in reading.skipped] == [4, 6, 8]
    assert "line 10" in reading.sources[0].notes[0]


@quick
@given(said=dialogues, save=savings)
def test_any_qna_file_reads_back(said, save):
    entries = [([question.replace("\n", " ") for question in questions], answer) for *questions, answer in said]
    settings = "\n\n**Filters:**\n- editorial = chitchat\n\n"
    blocks = ["# ? " + "\n- ".join(asked) + f"{settings}```markdown\n{answer}\n```\n" for asked, answer in entries]
    reading = read(save("> A comment\n\n".join(blocks)), "a.qna")
    assert [dialogue.turns for dialogue in reading.dialogues] == [[q, a] for asked, a in entries for q in asked]
    assert reading.skipped == []


def test_qna_reports_stray_lines_and_unanswered_questions():
    assert [row.line for row in read("stray\n# ? a\n# ? b\n```\nc\n```\n# ? d", "a.qna").skipped] == [1, 2, 7]


@settings(max_examples=20)
@given(said=dialogues)
def test_any_archive_reads_back(said):
    assert turns(archive(*said), "a.tar.xz") == said


def test_the_test_dialogues_of_persona_chat_are_never_read():
    reading = read(archive(*[["a", "b"]] * 8), "a.tar.xz")
    assert [dialogue.id for dialogue in reading.dialogues] == [1, 2, 3, 4, 5, 6, 8]
    assert "dialogue 7" in reading.skipped[0].reason


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "q,a\nおはよう,やあ".encode("cp932"), "line 2: .*--encoding cp932"),
        ("a.csv", "q,a\nb,c".encode("utf-16-le"), "--encoding"),
        ("a.txt", "q,a", "--format"),
        ("a.json", '[\n["a", "b"]\n["c", "d"]]', "line 3: it is not valid JSON"),
        ("a.json", '[\n["a", "b"],', "not valid JSON"),
        ("a.json", "[" * 100_000, "50 levels"),
        ("a.jsonl", '{"a":' * 51 + "1" + "}" * 51, "50 levels"),
        ("a.yml", "[" * 100_000, "50 levels"),
        ("a.yml", "a: &a [b]\nc: [" + "*a, " * 101 + "]", "100 YAML aliases"),
        ("a.yml", f"conversations:\n- &a [b, {'c' * 20_000}]\n" + "- *a\n" * 99, "its text is over the limit"),
        ("a.yml", "conversations: &a [*a]", "as text"),
        ("a.yml", "conversations:\n\t- a", "line 2: it is not valid YAML"),
        ("a.yml", "あ:\n- \x1b", "line 2: .*U.001B"),
        ("a.yml", "a: b", "conversations:"),
        ("a.qna", "# ? a\n```\nb\n# ? c\n```\nd\n```", "line 2: .*no closing"),
        ("a.tar.xz", archive(["a", "b"])[:-30], "damaged"),
        ("a.tar.xz", archive(["a", "b" * 2**20]), "unpacked, it is over the limit of 1 MiB"),
        ("a.csv", b"a" * (2**20 + 1), "over the limit of 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_an_unreadable_file_is_named_with_the_cause(monkeypatch, name, content, message):
    monkeypatch.setattr(limits, "BYTES", 2**20)
    with pytest.raises(BeamchatError, match=f"Cannot read {name}.*{message}"):
        read(content, name)


@settings(max_examples=300)
@given(
    ending=st.sampled_from(list(FORMATS)),
    pieces=st.lists(
        st.sampled_from([*"[]{},;:\t\n\"'-*&!#? \0aq1", "conversations", '"messages"', "```", "- - ", "# ? ", "あ"])
    ),
)
def test_any_content_gives_dialogues_or_a_clear_error(ending, pieces):
    try:
        assert all(
            context and all(context) and reply for context, reply in read("".join(pieces), f"a.{ending}").exchanges()
        )
    except BeamchatError as error:
        assert str(error).isprintable()


def test_the_encoding_and_the_format_can_be_named():
    assert turns("質問,回答\n①,髙".encode("cp932"), "a.txt", encoding="cp932", format="csv") == [["①", "髙"]]
    for options in ({"encoding": "nonsense"}, {"encoding": "hex"}, {"format": "doc"}, {"separator": ";;"}):
        with pytest.raises(BeamchatError, match=f"--{next(iter(options))}"):
            read("q,a\nb,c", **options)


def test_a_folder_is_read_in_order_and_once_with_provenance():
    line = b'["a", "b", "c", "d"]'
    for name in ("b.JSONL", "a/c.jsonl", ".git/d.jsonl", "~$e.xlsx", "README.md"):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_bytes(line)
    reading = read_dialogues(["data", "data/b.JSONL"])
    shared = {"format": "arrays of turns", "dialogues": 1, "exchanges": 2, "sha256": hashlib.sha256(line).hexdigest()}
    assert [source.provenance for source in reading.sources] == [{"name": n} | shared for n in ("c.jsonl", "b.JSONL")]
    assert {row.path.name for row in reading.skipped} == {".git", "~$e.xlsx", "README.md", "b.JSONL"}


def test_a_model_among_the_dialogues_is_skipped():
    Path("runs/x").mkdir(parents=True)
    for name in (CONFIG, TOKENIZER, WEIGHTS):
        Path("runs/x", name).write_bytes(b"{}")
    Path("runs", CONFIG).write_bytes(b'[["a", "b"]]')
    reading = read_dialogues(["."])
    assert [source.path for source in reading.sources] == [Path("runs", CONFIG)]
    assert [(row.path, row.reason) for row in reading.skipped] == [(Path("runs/x"), "a model's folder")]


def test_a_missing_file_or_an_empty_folder_is_named():
    with pytest.raises(BeamchatError, match="Cannot read missing: No such file"):
        read_dialogues(["missing"])
    with pytest.raises(BeamchatError, match=r"Cannot read missing\.csv: "):
        read_dialogues(["missing.csv"])
    with pytest.raises(BeamchatError, match="Found no dialogues"):
        read_dialogues([Path.cwd()], ReadOptions())


def test_every_real_sample_reads(shared):
    reading = read_dialogues([shared / "formats"])
    assert [(source.format, len(source.dialogues), source.exchange_count) for source in reading.sources] == [
        ("ChatterBot YAML", 23, 106),
        ("ChatterBot YAML", 18, 89),
        ("CSV", 100, 100),
        ("OpenAI messages", 5, 5),
        ("ShareGPT", 500, 1000),
    ]


def test_the_real_pairs_read_with_no_options(shared):
    reading = read_dialogues([shared / "corpora" / "japanese-corpus", shared / "corpora" / "microsoft-chitchat"])
    assert len(reading.dialogues) == 16_143
    assert reading.skipped == reading.passed_over
