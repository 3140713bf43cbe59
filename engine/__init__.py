"""Beam search over a model: `Engine` replies in this process, and `Pool` in worker processes, for asyncio."""

from ..models.errors import BeamchatError
from .local import Engine
from .messages import Candidate, Reply, Request
from .options import Options
from .pool import Busy, Pool

__all__ = ["BeamchatError", "Busy", "Candidate", "Engine", "Options", "Pool", "Reply", "Request"]
