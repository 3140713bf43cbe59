"""The Discord bot. A host loads it with `await bot.load_extension("beamchat.bot")`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .service import Bot


async def setup(bot: "Bot") -> None:
    # Imported here, so that the command line does not pay for discord.py.
    from .cogs import install
    from .config import Config

    await install(bot, Config.load())
