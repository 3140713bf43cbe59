"""What the store holds, as plain records."""

from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from ...engine import Candidate, Options

NO_GUILD = 0  # a direct message, or the terminal, whose chats have negative channel ids
WHOLE_SERVER = 0
DAY = 24 * 60 * 60
LONGEST_RETENTION_DAYS = 90


@dataclass(frozen=True)
class Place:
    guild_id: int
    channel_id: int
    parent_channel_id: int | None = None  # set for a thread
    private_thread: bool = False

    @property
    def channels(self) -> list[int]:
        """This channel, then the one that holds it."""
        return [self.channel_id, self.parent_channel_id] if self.parent_channel_id else [self.channel_id]

    def link(self, message_id: int | None) -> str:
        return f"https://discord.com/channels/{self.guild_id or '@me'}/{self.channel_id}/{message_id}"

    def server(self) -> Self:
        return type(self)(self.guild_id, WHOLE_SERVER)


@dataclass(frozen=True)
class Exchange:
    place: Place
    user_id: int
    prompt_message_id: int | None
    reply_message_id: int | None
    created_at: float
    prompt: str  # as typed, without the mention
    candidates: tuple[Candidate, ...]
    chosen: int
    options: Options
    latency_ms: float
    parent_id: int | None = None
    id: int = 0  # given by the log

    @property
    def reply(self) -> str:
        return self.candidates[self.chosen].text


@dataclass(frozen=True)
class Report:
    id: int
    place: Place
    reply_message_id: int
    created_at: float
    exchange_id: int | None  # these two, while its exchange is in the log
    reply: str | None


class Rules(BaseModel):
    """What a server's admins decided."""

    model_config = ConfigDict(frozen=True)

    paused: bool = False
    allowed_channels: frozenset[int] = frozenset()  # none means all
    answer_all_channels: frozenset[int] = frozenset()
    ignored_members: frozenset[int] = frozenset()
    report_channel: int | None = None
    keep_days: int = Field(LONGEST_RETENTION_DAYS, ge=1, le=LONGEST_RETENTION_DAYS)

    def without_channel(self, channel_id: int) -> Self:
        """An empty list would open every channel, so losing the only allowed one pauses the bot."""
        changes = {
            "paused": self.paused or self.allowed_channels == {channel_id},
            "allowed_channels": self.allowed_channels - {channel_id},
            "answer_all_channels": self.answer_all_channels - {channel_id},
            "report_channel": None if self.report_channel == channel_id else self.report_channel,
        }
        return self.model_copy(update=changes)

    def serves(self, place: Place, user_id: int) -> bool:
        allowed = not self.allowed_channels or not self.allowed_channels.isdisjoint(place.channels)
        return allowed and not self.paused and user_id not in self.ignored_members
