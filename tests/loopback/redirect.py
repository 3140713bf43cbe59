"""Aims discord.py at another server."""

from contextlib import ExitStack
from functools import partialmethod
from unittest.mock import patch

from discord import Asset
from discord.gateway import DiscordWebSocket
from discord.http import Route
from discord.state import ConnectionState
from yarl import URL

API = "/api/v10"


def gateway_url(url):
    return URL(url).with_scheme("ws") / "gateway"


def point_at(url, guild_ready_timeout=0.2):
    """Send this process's Discord traffic to `url`, until the returned stack is closed.

    Clients built afterwards wait `guild_ready_timeout` for more guilds before `on_ready`, instead of two seconds.
    """
    quick_init = partialmethod(ConnectionState.__init__, guild_ready_timeout=guild_ready_timeout)
    patches = ExitStack()
    patches.enter_context(patch.object(Route, "BASE", url + API))  # Webhooks and interactions share this class.
    patches.enter_context(patch.object(Asset, "BASE", url))
    patches.enter_context(patch.object(DiscordWebSocket, "DEFAULT_GATEWAY", gateway_url(url)))
    patches.enter_context(patch.object(ConnectionState, "__init__", quick_init))
    return patches
