"""A Discord on 127.0.0.1 that a real discord.py bot can log in to, and that refuses what Discord refuses."""

from .redirect import point_at
from .server import Discord

__all__ = ["Discord", "point_at"]
