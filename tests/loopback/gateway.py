"""The websocket side: identifying, heartbeats, and events filtered by shard and intent."""

import asyncio
import json
from contextlib import suppress

from aiohttp import WSMsgType, web
from discord import Intents

from .redirect import gateway_url
from .world import new_id

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, REQUEST_MEMBERS, INVALID_SESSION, HELLO, HEARTBEAT_ACK = 0, 1, 2, 6, 8, 9, 10, 11
PRIVILEGED = Intents(members=True, presences=True, message_content=True)


class Connection:
    def __init__(self, socket):
        self.socket = socket
        self.intents = Intents.none()
        self.shard = [0, 1]
        self.sequence = 0
        self.outbox = asyncio.Queue()  # Keeps events in order, and lets the world change without awaiting.
        self.pings = {}

    def serves(self, guild):
        index, total = self.shard
        return index == ((guild.id >> 22) % total if guild else 0)

    def send(self, op, data=None, **fields):
        self.outbox.put_nowait(json.dumps({"op": op, "d": data, **fields}))

    def dispatch(self, event, payload):
        self.sequence += 1
        self.send(DISPATCH, payload, t=event, s=self.sequence)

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
        self.identifies = 0
        self.identified = asyncio.Event()

    def dispatch(self, event, payload, intent=None, guild=None):
        """`payload` may be a function of the receiver's intents."""
        for connection in self.connections:
            wanted = intent is None or getattr(connection.intents, intent)
            if connection.sequence and wanted and connection.serves(guild):
                connection.dispatch(event, payload(connection.intents) if callable(payload) else payload)

    async def flush(self):
        await asyncio.gather(*[connection.ping() for connection in self.connections])

    async def close(self, code=1001):
        for connection in list(self.connections):
            await connection.socket.close(code=code)

    async def serve(self, request):
        socket = web.WebSocketResponse(autoping=False, compress=False, timeout=1)
        await socket.prepare(request)
        connection = Connection(socket)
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
            if not any(other.sequence for other in self.connections):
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
            connection.send(INVALID_SESSION, False)
        elif op == REQUEST_MEMBERS:
            guild = self.server.world.guilds[int(data["guild_id"])]
            ids = set(map(int, data.get("user_ids", [])))
            members = [guild.member_payload(user) for user in guild.members if not ids or user.id in ids]
            chunk = {"members": members, "chunk_index": 0, "chunk_count": 1, "nonce": data.get("nonce")}
            connection.dispatch("GUILD_MEMBERS_CHUNK", {"guild_id": str(guild.id), **chunk})

    async def identify(self, connection, data):
        server = self.server
        self.identifies += 1
        if data["token"] != server.token:
            await connection.socket.close(code=4004, message=b"Authentication failed.")
            return
        if data["intents"] & PRIVILEGED.value & ~server.privileged.value:
            await connection.socket.close(code=4014, message=b"Disallowed intent(s).")
            return
        connection.intents.value = data["intents"]
        connection.shard = data.get("shard", [0, 1])
        guilds = [guild for guild in server.world.guilds.values() if guild.has_bot and connection.serves(guild)]
        ready = {
            "v": 10,
            "user": server.bot_user.payload(),
            "application": {"id": str(server.application_id), "flags": 0},
            "guilds": [{"id": str(guild.id), "unavailable": True} for guild in guilds],
            "session_id": str(new_id()),
            "resume_gateway_url": str(gateway_url(server.url)),
            "shard": connection.shard,
        }
        connection.dispatch("READY", ready)
        for guild in guilds:
            if connection.intents.guilds and not guild.unavailable:
                connection.dispatch("GUILD_CREATE", {**guild.payload(), "unavailable": False})
        self.identified.set()
