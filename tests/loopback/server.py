"""What a test holds: the server, and the things that people do on it."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web
from discord import Intents, InteractionType

from .commands import CHAT_INPUT, MESSAGE_MENU, Commands
from .errors import ApiError
from .forms import command_options, fill_modal, find_component
from .gateway import Gateway
from .interactions import Answer, Interaction
from .limits import BUTTON, STRING_SELECT
from .messages import PING_ALL, Message
from .redirect import point_at
from .rest import Rest
from .world import EVERYONE, Guild, User, World

# In one process, READY and the guilds reach the bot in a single read, so there is nothing to wait for.
GUILD_READY_TIMEOUT = 0.02


def message_of(target):
    return target.message if isinstance(target, Answer) else target


class Discord:
    """`privileged` holds the intents enabled for the application; `timeout` bounds every wait, in seconds."""

    def __init__(self, *, privileged=None, shards=1, timeout=10, answer_deadline=3, heartbeat_interval=41.25):
        self.privileged = privileged or Intents.none()
        self.shards = shards
        self.timeout = timeout
        self.answer_deadline = answer_deadline
        self.heartbeat_interval = heartbeat_interval
        self.token = "loopback.test.token"
        self.url = None
        self.sent = []  # The bot's messages in channels and DMs; answers to interactions are not among them.
        self.requests = []
        self.violations = []
        self.heartbeats = 0
        self.logins = {"total": 1000, "remaining": 1000, "reset_after": 0, "max_concurrency": 1}
        self.interactions = {}
        self.gateway = Gateway(self)
        self.world = World(self.gateway)
        self.bot_user = self.world.bot_user
        self.owner = self.world.owner
        self.application_id = self.bot_user.id
        self.registry = Commands(self.application_id)
        self.rest = Rest(self)

    async def __aenter__(self):
        app = web.Application(client_max_size=10 * 1024 * 1024)
        app.add_routes([web.get("/gateway", self.gateway.serve), *self.rest.routes()])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        self.cleanup = AsyncExitStack()
        self.cleanup.enter_context(point_at(self.url, GUILD_READY_TIMEOUT))
        self.cleanup.push_async_callback(runner.cleanup)
        self.cleanup.push_async_callback(self.gateway.close)
        return self

    async def __aexit__(self, kind, error, traceback):
        await self.cleanup.aclose()
        if self.violations:
            report = "\n".join(["Discord would not have accepted:", *self.violations])
            if error is None:
                raise AssertionError(report)
            error.add_note(report)  # Probably the cause, but the first failure keeps its traceback.

    @asynccontextmanager
    async def running(self, bot):
        """Run `bot` for the length of the block, which starts once it is ready. A failed start raises here."""
        async with bot:
            await bot.login(self.token)
            connection, ready = asyncio.create_task(bot.connect()), asyncio.create_task(bot.wait_until_ready())
            try:
                await asyncio.wait([connection, ready], timeout=self.timeout, return_when=asyncio.FIRST_COMPLETED)
                if connection.done():
                    connection.result()
                assert ready.done(), "The bot did not become ready"
                yield bot
            finally:
                ready.cancel()
                await bot.close()
                connection.cancel()
                await asyncio.gather(connection, ready, return_exceptions=True)

    async def connected(self):
        """Wait until a bot, perhaps in another process, has identified and read its guilds."""
        await self.wait(self.gateway.identified.wait(), "No bot connected")
        await self.settle()

    async def settle(self):
        """Wait until the bot has read every event so far. Its handlers may still be running."""
        await self.wait(self.gateway.flush(), "The bot stopped reading events")

    async def wait(self, awaitable, complaint, seconds=None):
        try:
            return await asyncio.wait_for(awaitable, self.timeout if seconds is None else seconds)
        except TimeoutError:
            refused = [f"{each.method} {each.path}: {each.status} {each.code}" for each in self.refused]
            raise TimeoutError(f"{complaint}; refused requests: {refused or 'none'}") from None

    @property
    def refused(self):
        return [request for request in self.requests if (request.status or 0) >= 400]

    @property
    def syncs(self):
        return self.registry.syncs

    @property
    def commands(self):
        return self.registry.listing(with_localizations=True)

    @property
    def identifies(self):
        return self.gateway.identifies

    def fail_next(self, method, path_pattern, status, code=0, **body):
        """Refuse the next request whose path contains the regular expression. discord.py retries 429 and most 5xx."""
        error = ApiError(status, code, "Injected failure")
        if status == 429:
            error.body |= {"retry_after": 0.01} | body
        self.rest.failures.append((method.upper(), path_pattern, error))

    def cut_next(self, method, path_pattern, last_bytes=b""):
        """Carry out the next such request, but close its connection instead of answering."""
        self.rest.cuts.append((method.upper(), path_pattern, last_bytes))

    def add_guild(self, name="guild", *, locale="en-US", everyone=EVERYONE, bot_permissions=None):
        """Add a guild with an `owner`, a `general` channel and the bot."""
        return Guild(self.world, name, locale, everyone, bot_permissions)

    def add_user(self, name="user", *, bot=False):
        return self.world.add_user(name, bot)

    def dm(self, user):
        return self.world.dm(user)

    async def say(self, member, channel, text, *, reply_to=None, ping=True, webhook=False):
        author = User(member.name, bot=True) if webhook else member
        message = Message(channel, author, reply_to=message_of(reply_to), webhook_id=author.id if webhook else None)
        message.content = text
        message.parse_mentions(PING_ALL | {"replied_user": ping})
        message.post()
        await self.settle()
        return message

    async def redeliver(self, message):
        """Send a message's event again, as Discord sometimes does."""
        message.announce("MESSAGE_CREATE")
        await self.settle()

    async def edit(self, message, text):
        message.content = text
        message.parse_mentions()
        message.announce("MESSAGE_UPDATE")
        await self.settle()

    async def delete(self, target):
        """Delete a message, an answer, a channel or a thread."""
        message_of(target).delete()
        await self.settle()

    async def bulk_delete(self, messages):
        messages = list(map(message_of, messages))
        (channel,) = {message.channel for message in messages}
        for message in messages:
            message.deleted = True
        channel.announce("MESSAGE_DELETE_BULK", {"ids": [str(each.id) for each in messages], **channel.location()})
        await self.settle()

    async def remove_bot(self, guild):
        guild.remove_bot()
        await self.settle()

    async def next_message(self, timeout=None):  # noqa: ASYNC109
        """Return the oldest of `sent` that this has not returned yet."""
        message = await self.wait(self.rest.unread.get(), "The bot posted nothing", timeout)
        await self.let_response_arrive()
        return message

    async def let_response_arrive(self):
        # discord.py listens to a view only once it has read our response, which takes longer than one round trip.
        await self.settle()
        await self.settle()

    async def command(self, member, channel, name, /, *, locale="en-US", options=None, **values):
        """Run "beam" or "group subcommand". `options` is for an option that is itself named locale or options."""
        data = self.command_data(member, channel, name, (options or {}) | values)
        return await self.interact(InteractionType.application_command, member, channel, data, locale)

    async def autocomplete(self, member, channel, name, /, *, locale="en-US", **values):
        """Return the choices offered while the last of `values` is being typed."""
        data = self.command_data(member, channel, name, values, focused=list(values)[-1])
        return (await self.interact(InteractionType.autocomplete, member, channel, data, locale)).choices

    async def context_menu(self, member, message, name, *, locale="en-US"):
        message = message_of(message)
        target = {"target_id": str(message.id), "resolved": {"messages": {str(message.id): message.payload()}}}
        data = self.registry.invocation(MESSAGE_MENU, name) | target
        return await self.interact(InteractionType.application_command, member, message.channel, data, locale)

    async def press(self, member, answer, label_or_custom_id, *, locale="en-US", follow=True):
        """Press a button on an answer or a message. Pass `follow=False` if nothing comes after the deferral."""
        message = message_of(answer)
        data = {"component_type": BUTTON, "custom_id": find_component(message, BUTTON, label_or_custom_id)["custom_id"]}
        return await self.interact(InteractionType.component, member, message.channel, data, locale, message, follow)

    async def choose(self, member, answer, *labels_or_values, select=None, locale="en-US", follow=True):
        """Pick from a string select. If there are several, `select` is a placeholder or a custom id."""
        message = message_of(answer)
        menu = find_component(message, STRING_SELECT, select)
        offered = {option[key]: option["value"] for key in ("label", "value") for option in menu["options"]}
        values = [offered[choice] for choice in labels_or_values]
        data = {"component_type": STRING_SELECT, "custom_id": menu["custom_id"], "values": values}
        return await self.interact(InteractionType.component, member, message.channel, data, locale, message, follow)

    async def submit(self, member, answer, values=(), *, locale="en-US", follow=True):
        """Submit the modal that `answer` opened, with a text for its first input or {label or custom id: text}."""
        assert answer.modal, f"{answer} is not a modal"
        data, source = fill_modal(answer.modal, values), answer.interaction.source
        return await self.interact(InteractionType.modal_submit, member, answer.channel, data, locale, source, follow)

    def command_data(self, member, channel, name, values, focused=None):
        root, *subcommands = name.split()
        options = command_options(member, channel, subcommands, values, focused)
        return self.registry.invocation(CHAT_INPUT, root) | options

    async def interact(self, kind, member, channel, data, locale, source=None, follow=True):
        interaction = Interaction(kind, member, channel, data, locale, source, self.answer_deadline)
        self.interactions[interaction.token] = interaction
        self.gateway.dispatch("INTERACTION_CREATE", interaction.payload(), guild=channel.guild)
        name = data.get("name") or data["custom_id"]
        await self.wait(interaction.acknowledged.wait(), f"No answer to {name} in time", self.answer_deadline)
        if follow:
            await self.wait(interaction.answered.wait(), f"Nothing followed the deferral of {name}")
        answer = Answer(interaction)
        await self.let_response_arrive()
        return answer
