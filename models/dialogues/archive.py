"""RealPersonaChat and the multi-party chat corpus, each as a tar.xz of its repository. Nothing is unpacked to disk."""

import io
import lzma
import tarfile
from itertools import groupby

from pydantic import BaseModel, ValidationError

from ..errors import first_problem
from . import limits
from .limits import Unreadable
from .options import ReadOptions
from .records import Dialogue, Source


class _Utterance(BaseModel):
    interlocutor_id: str
    text: str


class _Chat(BaseModel):
    dialogue_id: int | str  # RealPersonaChat's are numbers
    interlocutors: list[str]
    utterances: list[_Utterance]


def read(data: bytes, source: Source, options: ReadOptions) -> None:
    source.format = "nu-dialogue archive"
    try:
        with lzma.open(io.BytesIO(data)) as stream:
            unpacked = stream.read(limits.BYTES + 1)
        limits.check_size(len(unpacked), "unpacked, it")
        with tarfile.open(fileobj=io.BytesIO(unpacked), mode="r:") as archive:
            for member in archive:
                folder, _, name = f"/{member.name}".rpartition("/")
                if "/dialogues/" in f"{folder}/" and name.endswith(".json") and not name.startswith("."):
                    # A slice follows no link and fills no sparse file, either of which could pass the limit.
                    _add(member.name, unpacked[member.offset_data : member.offset_data + member.size], source)
    except (EOFError, ValueError, lzma.LZMAError, tarfile.TarError) as error:
        raise Unreadable(f"it is damaged or not a tar.xz archive ({error}).") from error


def _add(name: str, content: bytes, source: Source) -> None:
    try:
        chat = _Chat.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise Unreadable(f"{name} is not a dialogue ({first_problem(error)}).") from None
    if isinstance(chat.dialogue_id, int) and chat.dialogue_id % 50 == 7:
        source.skip(None, f"dialogue {chat.dialogue_id} is kept unseen, as a test of the bundled model")
        return
    runs = groupby(chat.utterances, lambda said: said.interlocutor_id)
    turns = [turn for _, run in runs if (turn := "\n".join(said.text for said in run).strip())]
    source.add(Dialogue(turns, range(1, len(turns)), id=chat.dialogue_id, speakers=chat.interlocutors))
