"""The bot on its own, as `beamchat run` starts it."""

import asyncio
import hashlib
import json
import logging
import signal
from contextlib import suppress

import aiohttp
import discord
from discord.ext import commands
from discord.gateway import ReconnectWebSocket

from ..engine import BeamchatError
from .cogs import install
from .config import Config
from .interactions import NOBODY
from .store import Store

log = logging.getLogger(__name__)

PERMISSIONS = discord.Permissions(
    view_channel=True, send_messages=True, send_messages_in_threads=True, read_message_history=True
)
AUTHENTICATION_FAILED = 4004
SPARE_LOGINS = 0.1  # of the day's, for the shards and their later reconnections
BAD_TOKEN = "Discord refused DISCORD_TOKEN. In the Developer Portal, open Bot, press Reset Token and use the new one."


class StandaloneBot(commands.AutoShardedBot):
    def __init__(self, config: Config) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=config.message_content)
        super().__init__(
            commands.when_mentioned, help_command=None, intents=intents, allowed_mentions=NOBODY, max_messages=None
        )
        self.config = config

    async def setup_hook(self) -> None:
        service = await install(self, self.config, hosted=False)
        await self._sync_if_changed((await service.conversation()).store)
        assert self.application_id
        print(f"Invite the bot: {discord.utils.oauth_url(self.application_id, permissions=PERMISSIONS)}", flush=True)
        await self._wait_for_logins()

    async def on_ready(self) -> None:
        log.info("Logged in as %s. Servers: %d.", self.user, len(self.guilds))

    async def on_shard_connect(self, shard_id: int) -> None:
        """After an outage, discord.py's shards start a new session, which loses what was said meanwhile. Resume."""
        shard = self.shards[shard_id]._parent

        async def resume() -> None:
            await shard.reidentify(ReconnectWebSocket(shard_id, resume=bool(shard.ws.session_id)))

        shard.reconnect = resume  # type: ignore[method-assign]

    async def on_message(self, message: discord.Message) -> None:
        """There are no prefix commands, and looking for one would log each prompt as not found."""

    async def _wait_for_logins(self) -> None:
        """Discord resets the token of a bot that uses up its daily logins, as a crash loop would."""
        logins = await self.fetch_session_start_limits()
        if logins.remaining < SPARE_LOGINS * logins.total:
            seconds = logins.reset_after / 1000
            log.error("Only %d of today's logins are left. Waiting %.0f s for more.", logins.remaining, seconds)
            await asyncio.sleep(seconds)

    async def _sync_if_changed(self, store: Store) -> None:
        """Discord limits how many commands are created a day."""
        assert self.tree.translator
        payload = [await c.get_translated_payload(self.tree, self.tree.translator) for c in self.tree.get_commands()]
        digest = hashlib.sha256(json.dumps(payload, sort_keys=True).encode()).hexdigest()
        if digest != await store.commands_digest():
            await self.tree.sync()
            await store.set_commands_digest(digest)


async def serve(config: Config, token: str) -> None:
    """Run until cancelled. A problem that another try would not fix ends it with one line on what would."""
    task = asyncio.current_task()
    assert task
    with suppress(NotImplementedError):  # Windows has no signal handlers
        # Under `make`, a group's signal comes twice, and the second must not cut the last replies short.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, lambda: task.cancelling() or task.cancel())
    try:
        async with StandaloneBot(config) as bot:
            await bot.start(token)
    except discord.LoginFailure:
        raise BeamchatError(BAD_TOKEN) from None
    except discord.ConnectionClosed as error:
        closed = f"Discord closed the connection for good, with code {error.code}."
        raise BeamchatError(BAD_TOKEN if error.code == AUTHENTICATION_FAILED else closed) from None
    except discord.PrivilegedIntentsRequired:
        raise BeamchatError(
            "Turn on Message Content Intent under Bot in the Developer Portal, or unset BEAMCHAT_MESSAGE_CONTENT."
        ) from None
    except (aiohttp.ClientError, discord.HTTPException, discord.GatewayNotFound) as error:
        raise BeamchatError(f"Could not log in to Discord: {error}") from None
