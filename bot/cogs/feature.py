"""The base of each feature's cog, which adds commands beside a host's and takes them away again."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakSet

import discord
from discord import app_commands
from discord.ext import commands

from ..conversation import Conversation
from ..locales import Words
from ..service import Beamchat

CLASH_PREFIX = "beamchat-"
ENGLISH = Words("en")


def localized(key: str, english: str | None = None, prefix: str = "") -> app_commands.locale_str:
    return app_commands.locale_str(prefix + (english or ENGLISH(key)), beamchat_key=key, beamchat_prefix=prefix)


class Feature(commands.Cog):
    """Subclasses add their commands in `cog_load`."""

    seconds_to_finish: float = 0  # how long unloading waits for its tasks, before it cancels them

    def __init__(self, service: Beamchat) -> None:
        self.__cog_name__ = f"Beamchat{type(self).__name__}"  # a host may have a Help or an Admin cog of its own
        self.service, self.bot = service, service.bot
        self._added: list[tuple[str, discord.AppCommandType]] = []
        self._items: list[type[discord.ui.DynamicItem[Any]]] = []
        self._working: WeakSet[asyncio.Task[Any]] = WeakSet()

    async def conversation(self) -> Conversation:
        """The calling task is then finished or stopped on unloading, before the store closes under it."""
        task = asyncio.current_task()
        assert task
        self._working.add(task)
        return await self.service.conversation()

    def add_command(
        self,
        key: str,
        callback: Callable[..., Any],
        *,
        suggested_for: discord.Permissions | None = None,
        in_direct_messages: bool = False,
        descriptions: Mapping[str, str | None] | None = None,
    ) -> app_commands.Command[Any, ..., Any]:
        """Add the slash command that the section `key` of the locales describes."""
        command: app_commands.Command[Any, ..., Any] = app_commands.Command(
            name=self._free_name(key, discord.AppCommandType.chat_input),
            description=localized(f"{key}.description"),
            callback=callback,
            allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=in_direct_messages),
            allowed_installs=app_commands.AppInstallationType(guild=True),
        )
        command.default_permissions = suggested_for
        options = [parameter.name for parameter in command.parameters]
        english = descriptions or {}
        app_commands.describe(**{name: localized(f"{key}.option_{name}", english.get(name)) for name in options})(
            command
        )
        self.bot.tree.add_command(command)
        return command

    def add_message_menu(self, key: str, callback: Callable[..., Any]) -> None:
        menu = app_commands.ContextMenu(
            name=self._free_name(key, discord.AppCommandType.message),
            callback=callback,
            allowed_installs=app_commands.AppInstallationType(guild=True),
        )
        self.bot.tree.add_command(menu)

    def add_items(self, *items: type[discord.ui.DynamicItem[Any]]) -> None:
        self._items += items
        self.bot.add_dynamic_items(*items)

    async def cog_unload(self) -> None:
        self.bot.remove_dynamic_items(*self._items)
        for name, kind in self._added:
            self.bot.tree.remove_command(name, type=kind)
        if self._working and self.seconds_to_finish:
            await asyncio.wait(self._working, timeout=self.seconds_to_finish)
        for task in self._working:
            task.cancel()
        await asyncio.gather(*self._working, return_exceptions=True)

    def _free_name(self, key: str, kind: discord.AppCommandType) -> app_commands.locale_str:
        taken = {command.name for command in self.bot.tree.get_commands(type=kind)}
        clashes = not taken.isdisjoint(Words(language)(f"{key}.name") for language in ("en", "ja"))
        name = localized(f"{key}.name", prefix=CLASH_PREFIX if clashes else "")
        self._added.append((name.message, kind))
        self.service.command_names[key] = name.message
        return name
