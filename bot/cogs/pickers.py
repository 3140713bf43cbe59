"""Command options that pick a channel. discord.py's own would add a type that Discord's API description lacks."""

from typing import Any

import discord
from discord import app_commands


class ChannelPicker(app_commands.Transformer):
    def __init__(self, *kinds: str) -> None:
        self._kinds = ("text", "news", "voice", "stage_voice", "forum", *kinds)

    @property
    def type(self) -> discord.AppCommandOptionType:
        return discord.AppCommandOptionType.channel

    @property
    def channel_types(self) -> list[discord.ChannelType]:
        return [discord.ChannelType[kind] for kind in self._kinds]

    async def transform(self, interaction: discord.Interaction, value: Any, /) -> Any:
        return value


_WITH_THREADS = ChannelPicker("public_thread", "private_thread", "news_thread")

Chat = app_commands.Transform[app_commands.AppCommandChannel, ChannelPicker()]
ChatOrThread = app_commands.Transform[app_commands.AppCommandChannel | app_commands.AppCommandThread, _WITH_THREADS]
