"""One interaction: the event that starts it, and the answers that it accepts."""

import asyncio
import time

from discord import InteractionResponseType as Response
from discord import InteractionType as Kind

from .errors import require
from .limits import check_choices, check_modal
from .messages import EPHEMERAL, LOADING, Message
from .world import new_id

MESSAGES = {Response.channel_message, Response.deferred_channel_message}
UPDATES = {Response.message_update, Response.deferred_message_update}
DEFERRALS = {Response.deferred_channel_message, Response.deferred_message_update}


class Answer:
    """The bot's answer as it stood when it arrived. `message` and `followups` go on changing."""

    def __init__(self, interaction):
        self.interaction = interaction
        self.channel = interaction.channel
        self.deferred = interaction.response in DEFERRALS
        self.modal = interaction.modal
        self.choices = interaction.choices
        self.followups = interaction.followups
        self.message = interaction.shown
        shown = self.message or Message(self.channel, self.channel.world.bot_user)
        self.content, self.embeds, self.components = shown.content, shown.embeds, shown.components
        self.files, self.ephemeral, self.text, self.pings = shown.files, shown.ephemeral, shown.text, shown.pings

    def __repr__(self):
        return f"<Answer {self.modal or self.choices or self.text!r}>"


class Interaction:
    def __init__(self, kind, user, channel, data, locale, source, deadline):
        self.id = new_id()
        self.token = f"interaction-{self.id}"
        self.kind = kind
        self.user = user
        self.channel = channel
        self.data = data
        self.locale = locale
        self.source = source  # The message whose component was used.
        self.expires = time.monotonic() + deadline
        self.bot = channel.world.bot_user
        self.response = self.original = self.shown = self.modal = self.choices = None
        self.followups = []
        self.acknowledged, self.answered = asyncio.Event(), asyncio.Event()

    def payload(self):
        channel, guild = self.channel, self.channel.guild
        permissions = str(channel.permissions_for(self.user).value)
        payload = {
            "id": str(self.id),
            "application_id": str(self.bot.id),
            "type": self.kind.value,
            "token": self.token,
            "version": 1,
            "data": self.data,
            "locale": self.locale,
            "channel": channel.payload() | ({"permissions": permissions} if guild else {}),
            "app_permissions": str(channel.permissions_for(self.bot).value),
            "authorizing_integration_owners": {"0": str(guild.id if guild else 0)},
            "context": 0 if guild else 1,
            "entitlements": [],
            "attachment_size_limit": 10 * 1024 * 1024,
            **channel.location(),
        }
        if self.source:
            payload["message"] = self.source.payload()
        if not guild:
            return payload | {"user": self.user.payload()}
        return payload | {
            "member": guild.member_payload(self.user) | {"permissions": permissions},
            "guild": {"id": str(guild.id), "locale": guild.locale, "features": []},
            "guild_locale": guild.locale,
        }

    def message_fields(self):
        """What marks a message as an answer to this interaction."""
        metadata = {"id": str(self.id), "type": self.kind.value, "user": self.user.payload()}
        fields = {"application_id": str(self.bot.id), "interaction_metadata": metadata}
        if self.kind is Kind.application_command:
            fields["type"] = 20 if self.data["type"] == 1 else 23
        return fields

    def allowed_responses(self):
        if self.kind is Kind.autocomplete:
            return {Response.autocomplete_result}
        modal = set() if self.kind is Kind.modal_submit else {Response.modal}
        return MESSAGES | modal | (UPDATES if self.source else set())

    def new_message(self, body):
        flags = (body.get("flags") or 0) & EPHEMERAL
        return Message(self.channel, self.bot, webhook_id=self.bot.id, interaction=self, flags=flags)

    def show(self, message):
        if not self.answered.is_set():
            self.shown = message
            self.answered.set()

    def respond(self, body, uploads):
        """Take the first answer."""
        require(self.response is None, 40060)
        require(time.monotonic() <= self.expires, 10062)
        response, data = Response(body["type"]), body.get("data") or {}
        require(response in self.allowed_responses(), 50035, f"{response.name} cannot answer {self.kind.name}")
        if response in MESSAGES:
            message = self.new_message(data)
            if response in DEFERRALS:
                message.flags |= LOADING
            else:
                message.write(data, uploads)
            message.post()
            self.original = message
        elif response in UPDATES:
            if response not in DEFERRALS:
                require(not self.source.deleted, 10008)
                self.source.edit(data, uploads)
            self.original = self.source
        elif response is Response.modal:
            check_modal(data)
            self.modal = data
        else:
            check_choices(data["choices"])
            self.choices = data["choices"]
        self.response = response
        self.acknowledged.set()
        if response not in DEFERRALS:
            self.show(self.original)
        return self.callback_payload()

    def callback_payload(self):
        summary, resource = {"id": str(self.id), "type": self.kind.value}, {"type": self.response.value}
        if message := self.original:
            summary["response_message_id"] = str(message.id)
            summary["response_message_loading"] = bool(message.flags & LOADING)
            summary["response_message_ephemeral"] = message.ephemeral
            if self.response is not Response.deferred_message_update:
                resource["message"] = message.payload()
        return {"interaction": summary, "resource": resource}

    def follow_up(self, body, uploads):
        if self.original and self.original.flags & LOADING and not self.original.deleted:
            # It replaces "thinking…", so the deferral has already settled whether it is ephemeral.
            return self.edit(self.original, body, uploads)
        message = self.new_message(body)
        message.write(body, uploads)
        message.post()
        self.followups.append(message)
        self.show(message)
        return message

    def edit(self, message, body, uploads):
        message.edit(body, uploads)
        self.show(message)
        return message

    def find(self, message_id):
        own = {str(message.id): message for message in (self.original, *self.followups) if message}
        message = self.original if message_id == "@original" else own.get(message_id)
        require(message and not message.deleted, 10008)
        return message
