"""Thin Discord handlers, one cog a feature."""

from ..config import Config
from ..service import Beamchat, Bot
from .admin import Admin
from .beam import Beam
from .beams import Beams
from .compare import Compare
from .deletions import Deletions
from .help import Help
from .mentions import Mentions
from .privacy import Privacy
from .review import Review
from .translation import Translation

FEATURES = (Translation, Mentions, Deletions, Beam, Beams, Compare, Review, Admin, Privacy, Help)


async def install(bot: Bot, config: Config, *, hosted: bool = True) -> Beamchat:
    """Add every cog. discord.py removes them when the extension is unloaded or the bot closes."""
    service = Beamchat(bot, config, hosted=hosted)
    await bot.add_cog(service)
    for feature in FEATURES:
        await bot.add_cog(feature(service))
    return service
