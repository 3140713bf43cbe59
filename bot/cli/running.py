"""`beamchat`, `beamchat run` and `beamchat chat`."""

import asyncio
import logging
import sys
from contextlib import suppress
from typing import Any

from ...engine import BeamchatError, Options
from ...engine.options import given
from ..config import Config, no_token
from .shared import with_search_flags


def default() -> None:
    """A Discord bot that answers with beam search. Bare, it runs the bot where a token is set, else the chat."""
    if Config.load().token:
        run()
    else:
        print(f"{no_token()} Opening the terminal chat instead.", file=sys.stderr)
        chat()


def run() -> None:
    """Run the Discord bot."""
    config = Config.load()
    if not config.token:
        raise BeamchatError(f"{no_token()} The README says how to get one.")
    import discord

    from ..standalone import serve

    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # we never join a call
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    with suppress(asyncio.CancelledError):  # SIGTERM
        asyncio.run(serve(config, config.token.get_secret_value()))


@with_search_flags
def chat(**flags: Any) -> None:
    """Talk to the bot in the terminal. Type /help there for its commands."""
    from .terminal import talk

    options = given(flags)
    Options.parse(options)
    config = Config.load()
    talk(
        config.model_copy(update={"workers": 1, "ray_address": None, "model": options.pop("model", config.model)}),
        options,
    )
