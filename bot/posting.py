"""Putting messages in channels. Refused requests count towards a ban, so permissions are checked first."""

import logging
from typing import Any

import discord

from .interactions import NOBODY

log = logging.getLogger(__name__)

NO_HISTORY_PERMISSION = 160002


def can_post(channel: Any) -> bool:
    if not getattr(channel, "guild", None):
        return True
    try:
        ours: discord.Permissions = channel.permissions_for(channel.guild.me)
    except discord.ClientException:  # a thread whose channel we cannot see
        return False
    if isinstance(channel, discord.Thread):
        return ours.view_channel and ours.send_messages_in_threads and (ours.manage_threads or not channel.locked)
    return ours.view_channel and ours.send_messages


async def post_reply(prompt: discord.Message, content: str) -> int:
    """Reply to a message, or just post where we may not read history. The nonce keeps a retry from doubling it."""
    message: dict[str, Any] = {"content": content, "nonce": prompt.id, "allowed_mentions": NOBODY}
    if not prompt.guild or prompt.channel.permissions_for(prompt.guild.me).read_message_history:
        try:
            return (await prompt.reply(**message)).id
        except discord.HTTPException as error:
            if error.code != NO_HISTORY_PERMISSION:  # else our cached permissions were out of date
                raise
    return (await prompt.channel.send(**message)).id


def our_message(client: discord.Client, channel_id: int, message_id: int) -> discord.PartialMessage:
    return client.get_partial_messageable(channel_id).get_partial_message(message_id)


async def delete_reply(client: discord.Client, channel_id: int, message_id: int) -> None:
    try:
        await our_message(client, channel_id, message_id).delete()
    except discord.NotFound:
        pass
    except discord.HTTPException as error:
        log.warning("Could not delete our reply in channel %d: Discord's code %d.", channel_id, error.code)
