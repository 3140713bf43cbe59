"""The websocket side: identifying, resuming, heartbeats, and events filtered by shard and intent."""

import asyncio
import json
from collections import deque
from contextlib import suppress

from aiohttp import WSMsgType, web
from discord import Intents

from .redirect import gateway_url
from .world import new_id

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, REQUEST_MEMBERS, INVALID_SESSION, HELLO, HEARTBEAT_ACK = 0, 1, 2, 6, 8, 9, 10, 11
PRIVILEGED = Intents(members=True, presences=True, message_content=True)
KEPT_EVENTS = 1000


class Session:
    """It outlives a connection that breaks, and keeps its events for the one that resumes it."""

    def __init__(self, connection, intents, shard):
        self.id = str(new_id())
        self.connection, self.intents, self.shard = connection, intents, shard
        self.sequence = 0
        self.events = deque(maxlen=KEPT_EVENTS)

    def serves(self, guild):
        index, total = self.shard
        return index == ((guild.id >> 22) % total if guild else 0)

    def dispatch(self, event, payload):
        self.sequence += 1
        frame = json.dumps({"op": DISPATCH, "d": payload, "t": event, "s": self.sequence})
        self.events.append((self.sequence, frame))
        if self.connection:
            self.connection.outbox.put_nowait(frame)


class Connection:
    def __init__(self, socket, transport):
        self.socket, self.transport = socket, transport
        self.session = None
        self.outbox = asyncio.Queue()  # Keeps events in order, and lets the world change without awaiting.
        self.pings = {}

    def send(self, op, data=None):
        self.outbox.put_nowait(json.dumps({"op": op, "d": data}))

    def ping(self):
        """Wait until the bot has read all earlier events: aiohttp answers a ping only when it gets to it."""
        key = str(new_id()).encode()
        self.pings[key] = asyncio.Event()
        self.outbox.put_nowait(key)
        return self.pings[key].wait()

    async def write(self):
        with suppress(ConnectionError):
            while True:
                frame = await self.outbox.get()
                await (self.socket.ping(frame) if isinstance(frame, bytes) else self.socket.send_str(frame))


class Gateway:
    def __init__(self, server):
        self.server = server
        self.connections = []
        self.sessions = {}
        self.identifies = self.resumes = 0
        self.refusals = 0  # How many attempts to connect are still to fail.
        self.identified = asyncio.Event()

    def dispatch(self, event, payload, intent=None, guild=None):
        """`payload` may be a function of the receiver's intents."""
        for session in self.sessions.values():
            if (intent is None or getattr(session.intents, intent)) and session.serves(guild):
                session.dispatch(event, payload(session.intents) if callable(payload) else payload)

    async def flush(self):
        await asyncio.gather(*[connection.ping() for connection in self.connections])

    async def close(self, code=1001):
        for connection in list(self.connections):
            await connection.socket.close(code=code)

    def drop(self, refusals=0):
        """Cut each connection without a word, and refuse the next few."""
        self.refusals = refusals
        for connection in self.connections:
            connection.transport.abort()

    async def serve(self, request):
        if self.refusals:
            self.refusals -= 1
            raise web.HTTPServiceUnavailable
        socket = web.WebSocketResponse(autoping=False, compress=False, timeout=1)
        await socket.prepare(request)
        connection = Connection(socket, request.transport)
        self.connections.append(connection)
        writer = asyncio.create_task(connection.write())
        connection.send(HELLO, {"heartbeat_interval": self.server.heartbeat_interval * 1000})
        try:
            async for frame in socket:
                if frame.type is WSMsgType.PONG:
                    connection.pings.pop(bytes(frame.data)).set()
                elif frame.type is WSMsgType.TEXT:
                    await self.receive(connection, frame.json())
        finally:
            self.connections.remove(connection)
            if (session := connection.session) and session.connection is connection:
                session.connection = None
                if socket.close_code in (1000, 1001):
                    self.sessions.pop(session.id, None)
            if not any(other.session for other in self.connections):
                self.identified.clear()
            writer.cancel()
            for pong in connection.pings.values():
                pong.set()
        return socket

    async def receive(self, connection, frame):
        op, data = frame["op"], frame.get("d")
        if op == HEARTBEAT:
            self.server.heartbeats += 1
            connection.send(HEARTBEAT_ACK)
        elif op == IDENTIFY:
            await self.identify(connection, data)
        elif op == RESUME:
            self.resume(connection, data)
        elif op == REQUEST_MEMBERS:
            guild = self.server.world.guilds[int(data["guild_id"])]
            ids = set(map(int, data.get("user_ids", [])))
            members = [guild.member_payload(user) for user in guild.members if not ids or user.id in ids]
            chunk = {"members": members, "chunk_index": 0, "chunk_count": 1, "nonce": data.get("nonce")}
            connection.session.dispatch("GUILD_MEMBERS_CHUNK", {"guild_id": str(guild.id), **chunk})

    def resume(self, connection, data):
        session = self.sessions.get(data["session_id"])
        if not session or data["token"] != self.server.token or session.sequence - data["seq"] > KEPT_EVENTS:
            connection.send(INVALID_SESSION, False)
            return
        self.resumes += 1
        connection.session, session.connection = session, connection
        for sequence, frame in session.events:
            if sequence > data["seq"]:
                connection.outbox.put_nowait(frame)
        session.dispatch("RESUMED", {})
        self.identified.set()

    async def identify(self, connection, data):
        server = self.server
        self.identifies += 1
        if data["token"] != server.token:
            await connection.socket.close(code=4004, message=b"Authentication failed.")
            return
        if data["intents"] & PRIVILEGED.value & ~server.privileged.value:
            await connection.socket.close(code=4014, message=b"Disallowed intent(s).")
            return
        session = connection.session = Session(connection, Intents(data["intents"]), data.get("shard", [0, 1]))
        self.sessions[session.id] = session
        guilds = [guild for guild in server.world.guilds.values() if guild.has_bot and session.serves(guild)]
        ready = {
            "v": 10,
            "user": server.bot_user.payload(),
            "application": {"id": str(server.application_id), "flags": 0},
            "guilds": [{"id": str(guild.id), "unavailable": True} for guild in guilds],
            "session_id": session.id,
            "resume_gateway_url": str(gateway_url(server.url)),
            "shard": session.shard,
        }
        session.dispatch("READY", ready)
        for guild in guilds:
            if session.intents.guilds and not guild.unavailable:
                session.dispatch("GUILD_CREATE", {**guild.payload(), "unavailable": False})
        self.identified.set()
