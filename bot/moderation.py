"""Correcting a reply and banning a phrase, for Discord and the browser alike."""

from ..engine.bans import Bans
from ..engine.messages import MAX_BAN_CHARACTERS, MAX_BANS
from ..models.tokenizer import normalize
from .locales import Refusal
from .store import Exchange, Store
from .store.search import RATINGS

ACTIONS = (*RATINGS, "correct", "ban", "delete")  # on an exchange under review
ANY_ACTION = "|".join(ACTIONS)
LONGEST_CORRECTION = 1000  # it still fits a message with every character escaped


async def correct(store: Store, exchange: Exchange, reply: str) -> None:
    """From now on, this exchange's server gets `reply` to its prompt."""
    reply, guild_id = reply.strip().replace("\r\n", "\n"), exchange.place.guild_id
    if not 0 < len(reply) <= LONGEST_CORRECTION:
        raise Refusal("review.length", most=LONGEST_CORRECTION)
    if Bans(await store.remedies.banned(guild_id)).found_in(reply):
        raise Refusal("review.holds_ban")
    await store.remedies.correct(guild_id, exchange.prompt, reply)


async def ban(store: Store, guild_id: int, phrase: str) -> None:
    phrase = normalize(phrase)
    if not 0 < len(phrase) <= MAX_BAN_CHARACTERS:
        raise Refusal("review.length", most=MAX_BAN_CHARACTERS)
    if not await store.remedies.ban(guild_id, phrase, MAX_BANS):
        raise Refusal("review.too_many_bans", most=MAX_BANS)
