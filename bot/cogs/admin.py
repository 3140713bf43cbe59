"""`/admin`: where and to whom the bot answers, where reports go, and how long logs live."""

from collections.abc import Collection

import discord
from discord import app_commands

from ..interactions import Call, handler
from ..locales import Refusal, Words
from ..posting import can_post
from ..privacy import expire_guild
from ..store import Rules
from ..store.records import LONGEST_RETENTION_DAYS
from .feature import Feature
from .pickers import Chat

MOST_LISTED = 40


class Admin(Feature):
    async def cog_load(self) -> None:
        self.add_command("admin", self.admin, suggested_for=discord.Permissions(manage_guild=True))

    @handler
    async def admin(
        self,
        interaction: discord.Interaction,
        paused: bool | None = None,
        allow: Chat | None = None,
        disallow: Chat | None = None,
        everywhere: bool = False,
        ignore: discord.User | None = None,
        unignore: discord.User | None = None,
        answer_all: bool | None = None,
        reports: discord.TextChannel | None = None,
        no_reports: bool = False,
        keep_days: app_commands.Range[int, 1, LONGEST_RETENTION_DAYS] | None = None,
    ) -> None:
        call = Call(interaction)
        call.require("manage_guild")
        if answer_all and not self.bot.intents.message_content:
            raise Refusal("admin.needs_intent")
        if reports and not can_post(reports):
            raise Refusal("admin.cannot_post", channel=reports.mention)
        if keep_days is not None and not 1 <= keep_days <= LONGEST_RETENTION_DAYS:
            raise Refusal("beam.whole_range", name="keep_days", low=1, high=LONGEST_RETENTION_DAYS)

        def changed(rules: Rules) -> Rules:
            allowed = (frozenset() if everywhere else rules.allowed_channels) | _ids(allow)
            if disallow and disallow.id not in allowed:
                raise Refusal("admin.not_listed", channel=disallow.mention)
            if disallow and len(allowed) == 1:  # an empty list would open every channel
                raise Refusal("admin.last_channel")
            answered, here = rules.answer_all_channels, {call.place.channel_id}
            return Rules(
                paused=rules.paused if paused is None else paused,
                allowed_channels=allowed - _ids(disallow),
                answer_all_channels={None: answered, True: answered | here, False: answered - here}[answer_all],
                ignored_members=(rules.ignored_members | _ids(ignore)) - _ids(unignore),
                report_channel=reports.id if reports else None if no_reports else rules.report_channel,
                keep_days=keep_days or rules.keep_days,
            )

        await call.defer()
        store = (await call.conversation()).store
        rules = await store.preferences.change_rules(call.place.guild_id, changed)
        if keep_days:
            await expire_guild(store, call.place.guild_id)
        await call.send(embed=call.embed(call.say("admin.title"), _summary(rules, call.say)))


def _ids(chosen: discord.abc.Snowflake | None) -> set[int]:
    return {chosen.id} if chosen else set()


def _summary(rules: Rules, say: Words) -> str:
    def listed(sigil: str, ids: Collection[int]) -> str:
        shown = [f"<{sigil}{each}>" for each in sorted(ids)[:MOST_LISTED]]
        more = [say("admin.more", count=len(ids) - MOST_LISTED)] if len(ids) > MOST_LISTED else []
        return " ".join(shown + more) or say("common.nowhere")

    return say(
        "admin.summary",
        state=say("admin.paused" if rules.paused else "admin.running"),
        allowed=listed("#", rules.allowed_channels) if rules.allowed_channels else say("admin.all_channels"),
        answer_all=listed("#", rules.answer_all_channels),
        ignored=listed("@", rules.ignored_members),
        reports=listed("#", [rules.report_channel] if rules.report_channel else []),
        keep_days=rules.keep_days,
    )
