"""Messages: whom they ping, and how much of them a bot may read."""

import re

from discord.utils import utcnow

from .limits import check_message, embed_texts, walk
from .world import new_id, timestamp

EPHEMERAL, LOADING = 1 << 6, 1 << 7
PING_ALL = {"parse": ["users", "roles", "everyone"], "replied_user": True}


class Message:
    def __init__(self, channel, author, *, reply_to=None, webhook_id=None, interaction=None, flags=0):
        self.world = channel.world
        self.id = new_id()
        self.channel = channel
        self.author = author
        self.reply_to = reply_to
        self.webhook_id = webhook_id
        self.interaction = interaction
        self.flags = flags
        self.content, self.embeds, self.components, self.files = "", [], [], {}
        self.mentions, self.role_mentions, self.mention_everyone = [], [], False
        self.body = {}  # The request that created it.
        self.edits = []  # The requests that changed it.
        self.edited_at = None
        self.deleted = False

    def __repr__(self):
        return f"<Message from {self.author.name}: {self.text!r}>"

    @property
    def ephemeral(self):
        return bool(self.flags & EPHEMERAL)

    @property
    def text(self):
        """Everything that a reader sees: content, embeds, and the words on components."""
        texts = [self.content, *(text for embed in self.embeds for _, text, _ in embed_texts(embed))]
        for component in walk(self.components):
            texts += [component.get(key) for key in ("content", "label", "placeholder")]
            texts += [option["label"] for option in component.get("options", [])]
        return "\n".join(filter(None, texts))

    @property
    def pings(self):
        """Who is notified: users, roles and "everyone"."""
        return [*self.mentions, *self.role_mentions, *(["everyone"] if self.mention_everyone else [])]

    def write(self, body, uploads):
        """Apply a bot's request, which is refused whole if the result breaks a limit."""
        content = (body.get("content", self.content) or "").strip()
        embeds = body.get("embeds", self.embeds) or []
        components = body.get("components", self.components) or []
        kept = {attachment.get("filename") for attachment in body.get("attachments") or []}
        files = {name: data for name, data in self.files.items() if "attachments" not in body or name in kept} | uploads
        flags = ((body.get("flags") or self.flags) & ~(EPHEMERAL | LOADING)) | (self.flags & EPHEMERAL)
        check_message(content, embeds, components, files, flags)
        self.content, self.embeds, self.components, self.files, self.flags = content, embeds, components, files, flags
        if "content" in body or not self.body:
            self.parse_mentions(body.get("allowed_mentions"))
        self.body = self.body or body

    def parse_mentions(self, allowed=None):
        if allowed is None:
            allowed = {"parse": ["users"]} if self.interaction else PING_ALL
        parse = allowed.get("parse") or []

        def mentioned(candidates, pattern, kind):
            ids = set(re.findall(pattern, self.content))
            if kind not in parse:
                ids &= set(map(str, allowed.get(kind) or []))
            return [candidate for candidate in candidates if str(candidate.id) in ids]

        self.mentions = mentioned(self.world.users.values(), r"<@!?(\d+)>", "users")
        if self.reply_to and allowed.get("replied_user") and self.reply_to.author not in self.mentions:
            self.mentions.append(self.reply_to.author)
        guild = self.channel.guild
        if guild and (self.author not in guild.members or self.channel.permissions_for(self.author).mention_everyone):
            self.role_mentions = mentioned(guild.roles, r"<@&(\d+)>", "roles")
            self.mention_everyone = "everyone" in parse and bool(re.search("@(everyone|here)", self.content))

    def post(self):
        self.world.messages[self.id] = self
        if self.channel.parent and not self.ephemeral:
            # Posting wakes a thread, and brings in the author and whoever is mentioned.
            if self.channel.archived:
                self.channel.edit(archived=False)
            for user in (self.author, *self.mentions):
                if user in self.channel.guild.members:
                    self.channel.add_member(user)
        self.announce("MESSAGE_CREATE")

    def edit(self, body, uploads):
        self.write(body, uploads)
        self.edits.append(body)
        self.edited_at = utcnow().isoformat()
        self.announce("MESSAGE_UPDATE")

    def delete(self):
        self.deleted = True
        if not self.ephemeral:
            self.channel.announce("MESSAGE_DELETE", {"id": str(self.id), **self.channel.location()})

    def announce(self, event):
        if not self.ephemeral:
            self.channel.announce(event, lambda intents: self.event_payload(intents.message_content))

    def readable_without_intent(self):
        bot = self.world.bot_user
        if self.author is bot or not self.channel.guild:
            return True
        if self.reply_to and self.reply_to.interaction:  # Pinging a command's answer does not count as a mention.
            return bool(re.search(f"<@!?{bot.id}>", self.content))
        return bot in self.mentions

    def event_payload(self, content_intent):
        payload = self.payload(content_intent) | self.channel.location()
        if guild := self.channel.guild:
            for user, user_payload in zip((self.author, *self.mentions), (payload, *payload["mentions"]), strict=True):
                if user in guild.members:
                    user_payload["member"] = guild.member_payload(user)
                    del user_payload["member"]["user"]
        return payload

    def payload(self, content_intent=True, referenced=False):
        payload = {
            "id": str(self.id),
            "channel_id": str(self.channel.id),
            "type": 19 if self.reply_to else 0,
            "author": self.author.payload(),
            "content": self.content,
            "embeds": self.embeds,
            "components": self.components,
            "attachments": [
                {"id": str(self.id + index), "filename": name, "size": len(data), "url": "", "proxy_url": ""}
                for index, (name, data) in enumerate(self.files.items(), 1)
            ],
            "mentions": [user.payload() for user in self.mentions],
            "mention_roles": [str(role.id) for role in self.role_mentions],
            "mention_everyone": self.mention_everyone,
            "timestamp": timestamp(self.id),
            "edited_timestamp": self.edited_at,
            "flags": self.flags,
            "tts": False,
            "pinned": False,
        }
        readable = not self.channel.guild if referenced else self.readable_without_intent()
        if not (content_intent or readable):
            payload |= {"content": "", "embeds": [], "components": [], "attachments": []}
        if self.webhook_id:
            payload["webhook_id"] = str(self.webhook_id)
        if self.interaction:
            payload |= self.interaction.message_fields()
        if target := self.reply_to:
            payload["message_reference"] = {"type": 0, "message_id": str(target.id), **self.channel.location()}
            if not referenced:
                payload["referenced_message"] = None if target.deleted else target.payload(content_intent, True)
        return payload
