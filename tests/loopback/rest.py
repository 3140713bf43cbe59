"""The REST routes. Their paths are spelled as in the OpenAPI description."""

import asyncio
import json
import re
import traceback
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web
from discord import ChannelType

from . import schema
from .errors import ApiError, require
from .limits import at_most
from .messages import Message
from .redirect import API, gateway_url

ROUTES = []
MESSAGE = "/channels/{channel_id}/messages/{message_id}"
WEBHOOK = "/webhooks/{webhook_id}/{webhook_token}"


def route(method, path):
    def register(handler):
        ROUTES.append((method, path, handler))
        return handler

    return register


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: object = None
    files: dict = field(default_factory=dict)
    status: int | None = None
    code: int | None = None  # Discord's error code, if it was refused.


async def read(http):
    request = Request(http.method, http.path.removeprefix(API), dict(http.query))
    if http.content_type == "multipart/form-data":
        async for part in await http.multipart():
            if part.name == "payload_json":
                request.body = json.loads(await part.text())
            else:
                request.files[part.filename] = bytes(await part.read())
    elif raw := await http.read():
        request.body = json.loads(raw)
    return request


def take_planned(plans, request):
    for index, (method, pattern, _) in enumerate(plans):
        if method == request.method and re.search(pattern, request.path):
            return plans.pop(index)[-1]
    return None


class Rest:
    def __init__(self, server):
        self.server = server
        self.world = server.world
        self.bot = server.bot_user
        self.failures, self.cuts = [], []
        self.nonces = {}
        self.unread = asyncio.Queue()

    def routes(self):
        known = [web.route(method, API + path, partial(self.serve, path, handler)) for method, path, handler in ROUTES]
        return [*known, web.route("*", "/{path:.*}", partial(self.serve, None, None))]

    async def serve(self, path, handler, http):
        request = await read(http)
        self.server.requests.append(request)
        try:
            result = self.handle(path, handler, http, request)
            request.status = 204 if result is None else 200
        except ApiError as error:
            result, request.status, request.code = error.body, error.status, error.body["code"]
        except Exception:
            self.server.violations.append(f"{request.method} {request.path}: {traceback.format_exc()}")
            result, request.status = {"code": 0, "message": "The loopback failed"}, 400  # A 500 would be retried.
        if (last_bytes := take_planned(self.cuts, request)) is not None:
            http.transport.write(last_bytes)
            http.transport.close()
        if result is None:
            return web.Response(status=204)
        # discord.py takes JSON only without a charset, and a 429 without Via for a ban.
        headers = {"Content-Type": "application/json", "Via": "1.1 google"}
        return web.Response(status=request.status, body=json.dumps(result).encode(), headers=headers)

    def handle(self, path, handler, http, request):
        if handler is None:
            self.server.violations.append(f"{request.method} {request.path}: unknown route")
            raise ApiError(404, 0, "404: Not Found")
        if not path.startswith(("/webhooks", "/interactions")):  # Those carry their token in the path.
            require(http.headers.get("Authorization") == f"Bot {self.server.token}", 0)
        if problem := schema.violation(request.method, path, request.body):
            self.server.violations.append(f"{request.method} {request.path}: {problem}")
        require(not problem, 50035, problem)
        if error := take_planned(self.failures, request):
            raise error
        return handler(self, request, **http.match_info)

    def channel(self, channel_id):
        channel = self.world.channels.get(int(channel_id))
        require(channel, 10003)
        require((not channel.guild or channel.guild.has_bot) and channel.visible_to(self.bot), 50001)
        return channel

    def writable_channel(self, channel_id):
        channel = self.channel(channel_id)
        permissions = channel.permissions_for(self.bot)
        require(channel.type is not ChannelType.forum, 50008)
        require(permissions.send_messages_in_threads if channel.parent else permissions.send_messages, 50013)
        require(not channel.locked or permissions.manage_threads, 160005)
        return channel

    def find_message(self, channel, message_id):
        message = self.world.messages.get(int(message_id))
        return (
            message if message and message.channel is channel and not (message.deleted or message.ephemeral) else None
        )

    def message(self, channel_id, message_id):
        message = self.find_message(self.channel(channel_id), message_id)
        require(message, 10008)
        return message

    def user(self, user_id):
        require(int(user_id) in self.world.users, 10013)
        return self.world.users[int(user_id)]

    def webhook(self, webhook_id, webhook_token):
        interaction = self.server.interactions.get(webhook_token)
        require(interaction and interaction.response and int(webhook_id) == self.server.application_id, 10015)
        return interaction

    def check_media(self, channel, request):
        permissions = channel.permissions_for(self.bot)
        require(permissions.embed_links or not request.body.get("embeds"), 50013)
        require(permissions.attach_files or not request.files, 50013)

    def render(self, message):
        return message.payload(self.server.privileged.message_content)

    @route("GET", "/users/@me")
    def get_bot_user(self, request):
        return self.bot.payload()

    @route("GET", "/users/{user_id}")
    def get_user(self, request, user_id):
        return self.user(user_id).payload()

    @route("POST", "/users/@me/channels")
    def open_dm(self, request):
        return self.world.dm(self.user(request.body["recipient_id"])).payload()

    @route("GET", "/oauth2/applications/@me")
    def get_application(self, request):
        return {
            "id": str(self.server.application_id),
            "name": self.bot.name,
            "description": "",
            "icon": None,
            "bot_public": True,
            "bot_require_code_grant": False,
            "owner": self.world.owner.payload(),
            "verify_key": "",
        }

    @route("GET", "/gateway/bot")
    def get_gateway(self, request):
        limit = self.server.logins
        return {"url": str(gateway_url(self.server.url)), "shards": self.server.shards, "session_start_limit": limit}

    @route("GET", "/guilds/{guild_id}/members/{user_id}")
    def get_member(self, request, guild_id, user_id):
        guild, user = self.world.guilds.get(int(guild_id)), self.user(user_id)
        require(guild and guild.has_bot, 10004)
        require(user in guild.members, 10007)
        return guild.member_payload(user)

    @route("GET", "/channels/{channel_id}")
    def get_channel(self, request, channel_id):
        return self.channel(channel_id).payload()

    @route("GET", "/channels/{channel_id}/thread-members/{user_id}")
    def get_thread_member(self, request, channel_id, user_id):
        thread, user = self.channel(channel_id), self.world.users.get(int(user_id))
        require(thread.parent, 50024)
        require(user in thread.members, 10007)
        return thread.member_payload(user)

    @route("POST", "/channels/{channel_id}/typing")
    def typing(self, request, channel_id):
        self.writable_channel(channel_id)

    @route("POST", "/channels/{channel_id}/messages")
    def create_message(self, request, channel_id):
        channel, body = self.writable_channel(channel_id), request.body
        require(channel.guild or channel.recipient.accepts_dms, 50007)
        self.check_media(channel, request)
        nonce = None if body.get("nonce") is None else str(body["nonce"])
        at_most(25, nonce, "nonce")
        if nonce and body.get("enforce_nonce") and nonce in self.nonces:
            return self.render(self.nonces[nonce])
        reply_to = None
        if reference := body.get("message_reference"):
            require(channel.permissions_for(self.bot).read_message_history, 160002)
            reply_to = self.find_message(channel, reference["message_id"])
            require(reply_to or reference.get("fail_if_not_exists") is False, 50035, "unknown message_reference")
        message = Message(channel, self.bot, reply_to=reply_to)
        message.write(body, request.files)
        message.post()
        self.nonces[nonce] = message
        self.server.sent.append(message)
        self.unread.put_nowait(message)
        return self.render(message)

    @route("GET", MESSAGE)
    def get_message(self, request, channel_id, message_id):
        require(self.channel(channel_id).permissions_for(self.bot).read_message_history, 50001)
        return self.render(self.message(channel_id, message_id))

    @route("PATCH", MESSAGE)
    def edit_message(self, request, channel_id, message_id):
        message = self.message(channel_id, message_id)
        channel = message.channel
        require(message.author is self.bot, 50005)
        require(not channel.archived, 50083)
        require(not channel.locked or channel.permissions_for(self.bot).manage_threads, 160005)
        self.check_media(channel, request)
        message.edit(request.body, request.files)
        return self.render(message)

    @route("DELETE", MESSAGE)
    def delete_message(self, request, channel_id, message_id):
        message = self.message(channel_id, message_id)
        require(message.author is self.bot or message.channel.permissions_for(self.bot).manage_messages, 50013)
        message.delete()

    @route("GET", "/applications/{application_id}/commands")
    def get_commands(self, request, application_id):
        require(int(application_id) == self.server.application_id, 50001)
        return self.server.registry.listing(request.query.get("with_localizations", "").lower() in ("1", "true"))

    @route("PUT", "/applications/{application_id}/commands")
    def put_commands(self, request, application_id):
        require(int(application_id) == self.server.application_id, 50001)
        self.server.registry.replace(request.body or [])
        return self.server.commands

    @route("POST", "/interactions/{interaction_id}/{interaction_token}/callback")
    def respond(self, request, interaction_id, interaction_token):
        interaction = self.server.interactions.get(interaction_token)
        require(interaction and interaction.id == int(interaction_id), 10062)
        return interaction.respond(request.body, request.files)

    @route("POST", WEBHOOK)
    def follow_up(self, request, **webhook):
        return self.webhook(**webhook).follow_up(request.body, request.files).payload()

    @route("GET", WEBHOOK + "/messages/{message_id}")
    def get_answer(self, request, message_id, **webhook):
        return self.webhook(**webhook).find(message_id).payload()

    @route("PATCH", WEBHOOK + "/messages/{message_id}")
    def edit_answer(self, request, message_id, **webhook):
        interaction = self.webhook(**webhook)
        return interaction.edit(interaction.find(message_id), request.body, request.files).payload()

    @route("DELETE", WEBHOOK + "/messages/{message_id}")
    def delete_answer(self, request, message_id, **webhook):
        self.webhook(**webhook).find(message_id).delete()
