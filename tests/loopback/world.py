"""Users, guilds, channels and who may do what. Each change is announced to the bots that are connected."""

from itertools import count

from discord import ChannelType, Permissions
from discord.utils import snowflake_time, time_snowflake, utcnow

IN_DMS = Permissions(
    view_channel=True, send_messages=True, read_message_history=True, embed_links=True, attach_files=True
)
EVERYONE = IN_DMS | Permissions(
    send_messages_in_threads=True, mention_everyone=True, use_application_commands=True, connect=True
)

_ids = count(time_snowflake(utcnow()), 1 << 22)  # A millisecond apart, so that guilds spread over shards.


def new_id():
    return next(_ids)


def timestamp(snowflake):
    return snowflake_time(snowflake).isoformat()


class User:
    """A person or a bot. The same object stands for their membership of any guild."""

    def __init__(self, name, bot=False):
        self.id = new_id()
        self.name = name
        self.bot = bot
        self.mention = f"<@{self.id}>"
        self.accepts_dms = True

    def payload(self):
        return {"id": str(self.id), "username": self.name, "discriminator": "0", "avatar": None, "bot": self.bot}


class Role:
    def __init__(self, role_id, name, permissions, bot=None):
        self.id = role_id
        self.name = name
        self.permissions = permissions or Permissions.none()
        self.bot = bot
        self.mention = f"<@&{self.id}>"

    def payload(self):
        return {
            "id": str(self.id),
            "name": self.name,
            "permissions": str(self.permissions.value),
            "managed": bool(self.bot),
            "tags": {"bot_id": str(self.bot.id)} if self.bot else {},
        }


class World:
    def __init__(self, gateway):
        self.gateway = gateway
        self.users, self.guilds, self.channels, self.messages = {}, {}, {}, {}
        self.bot_user = self.add_user("beamchat", bot=True)
        self.owner = self.add_user("application-owner")

    def add_user(self, name, bot=False):
        user = User(name, bot)
        self.users[user.id] = user
        return user

    def dm(self, user):
        existing = (channel for channel in self.channels.values() if channel.recipient is user)
        return next(existing, None) or DirectChannel(self, user)


class Guild:
    def __init__(self, world, name, locale, everyone, bot_permissions):
        self.world = world
        self.id = new_id()
        self.name = name
        self.locale = locale
        self.unavailable = False  # Set before a bot connects, to play an outage.
        self.has_bot = False
        self.everyone = Role(self.id, "@everyone", everyone)
        self.bot_role = Role(new_id(), world.bot_user.name, bot_permissions, world.bot_user)
        self.roles = [self.everyone, self.bot_role]
        self.members = {world.bot_user: [self.bot_role]}
        self.owner = self.add_member("owner")
        world.guilds[self.id] = self
        self.general = self.add_channel("general")
        self.add_bot()

    @property
    def channels(self):
        return [channel for channel in self.world.channels.values() if channel.guild is self]

    def announce(self, event, payload, intent="guilds"):
        if self.has_bot:
            self.world.gateway.dispatch(event, payload, intent, self)

    def add_bot(self):
        self.has_bot = True
        self.announce("GUILD_CREATE", self.payload())

    def remove_bot(self):
        self.announce("GUILD_DELETE", {"id": str(self.id)})
        self.has_bot = False

    def add_member(self, user="member", permissions=None, *, bot=False):
        """Add a new user by name, or an existing one. `permissions` come on top of @everyone's."""
        if isinstance(user, str):
            user = self.world.add_user(user, bot)
        self.members[user] = []
        self.announce("GUILD_MEMBER_ADD", {**self.member_payload(user), "guild_id": str(self.id)}, "members")
        if permissions is not None:
            self.set_permissions(user, permissions)
        return user

    def set_permissions(self, user, permissions):
        """Replace what `user` may do beyond @everyone."""
        if self.members[user]:
            event, role = "GUILD_ROLE_UPDATE", self.members[user][0]
            role.permissions = permissions
        else:
            event, role = "GUILD_ROLE_CREATE", Role(new_id(), f"{user.name}'s role", permissions)
            self.roles.append(role)
            self.members[user].append(role)
        self.announce(event, {"guild_id": str(self.id), "role": role.payload()})
        self.announce("GUILD_MEMBER_UPDATE", {**self.member_payload(user), "guild_id": str(self.id)}, "members")

    def add_channel(self, name="channel", kind="text"):
        """`kind` is "text", "voice" or "forum"."""
        channel = GuildChannel(self, name, ChannelType[kind])
        self.announce("CHANNEL_CREATE", channel.payload())
        return channel

    def permissions_for(self, user):
        permissions = self.everyone.permissions | Permissions.none()
        for role in self.members[user]:
            permissions |= role.permissions
        return Permissions.all() if user is self.owner or permissions.administrator else permissions

    def member_payload(self, user):
        roles = [str(role.id) for role in self.members[user]]
        return {"user": user.payload(), "roles": roles, "joined_at": timestamp(user.id), "flags": 0}

    def payload(self):
        bot = self.world.bot_user
        threads = [channel for channel in self.channels if channel.parent and not channel.archived]
        return {
            "id": str(self.id),
            "name": self.name,
            "owner_id": str(self.owner.id),
            "preferred_locale": self.locale,
            "member_count": len(self.members),
            "members": [self.member_payload(bot)],  # The others take a privileged intent.
            "roles": [role.payload() for role in self.roles],
            "channels": [channel.payload() for channel in self.channels if not channel.parent],
            "threads": [thread.payload() for thread in threads if thread.visible_to(bot)],
        }


class Channel:
    guild = parent = recipient = None
    archived = locked = False

    def __init__(self, world, kind):
        self.world = world
        self.id = new_id()
        self.type = kind
        self.mention = f"<#{self.id}>"
        world.channels[self.id] = self

    def visible_to(self, user):
        return self.permissions_for(user).view_channel

    def location(self):
        return {"channel_id": str(self.id)} | ({"guild_id": str(self.guild.id)} if self.guild else {})

    def announce(self, event, payload):
        """Send an event about a message, which a bot gets only where it can see."""
        if not self.guild:
            self.world.gateway.dispatch(event, payload, "dm_messages")
        elif self.visible_to(self.world.bot_user):
            self.guild.announce(event, payload, "guild_messages")


class DirectChannel(Channel):
    def __init__(self, world, recipient):
        super().__init__(world, ChannelType.private)
        self.recipient = recipient

    def permissions_for(self, user):
        return IN_DMS

    def payload(self):
        return {"id": str(self.id), "type": self.type.value, "recipients": [self.recipient.payload()]}


class GuildChannel(Channel):
    def __init__(self, guild, name, kind):
        super().__init__(guild.world, kind)
        self.guild = guild
        self.name = name
        self.overwrites = {}

    def overwrite(self, target, **permissions):
        """Replace the overwrite of a member or a role, as in `overwrite(bot_user, send_messages=False)`."""
        allow = Permissions(**permissions)
        deny = Permissions(**{name: not allowed for name, allowed in permissions.items()})
        self.overwrites[target] = allow.value, deny.value
        self.guild.announce("CHANNEL_UPDATE", self.payload())

    def add_thread(self, name="thread", *, private=False, members=(), archived=False, locked=False):
        """Add a thread, or in a forum a post."""
        thread = Thread(self, name, private, members, archived, locked)
        if not archived:
            thread.announce_self("THREAD_CREATE", newly_created=True)
        return thread

    def delete(self):
        for channel in self.guild.channels:
            if self in (channel, channel.parent):  # Its threads go too, with no event of their own.
                del self.world.channels[channel.id]
        self.guild.announce("CHANNEL_DELETE", self.payload())

    def permissions_for(self, user):
        permissions = self.guild.permissions_for(user)
        if permissions.administrator:
            return permissions
        for target in (self.guild.everyone, *self.guild.members[user], user):
            permissions.handle_overwrite(*self.overwrites.get(target, (0, 0)))
        return permissions if permissions.view_channel else Permissions.none()

    def payload(self):
        return {
            "id": str(self.id),
            "type": self.type.value,
            "guild_id": str(self.guild.id),
            "name": self.name,
            "position": 0,
            "permission_overwrites": [
                {"id": str(target.id), "type": int(isinstance(target, User)), "allow": str(allow), "deny": str(deny)}
                for target, (allow, deny) in self.overwrites.items()
            ],
        } | ({"bitrate": 64000, "user_limit": 0} if self.type is ChannelType.voice else {})


class Thread(Channel):
    def __init__(self, parent, name, private, members, archived, locked):
        super().__init__(parent.world, ChannelType.private_thread if private else ChannelType.public_thread)
        self.guild = parent.guild
        self.parent = parent
        self.name = name
        self.members = set(members)
        self.archived = archived
        self.locked = locked

    def announce_self(self, event, **extra):
        if self.visible_to(self.world.bot_user):
            self.guild.announce(event, self.payload() | extra)

    def add_member(self, user):
        if user not in self.members:
            self.members.add(user)
            if user is self.world.bot_user and not self.archived:
                self.announce_self("THREAD_CREATE")

    def remove_member(self, user):
        if user is self.world.bot_user:
            ids = {"id": str(self.id), "guild_id": str(self.guild.id), "removed_member_ids": [str(user.id)]}
            self.guild.announce("THREAD_MEMBERS_UPDATE", {**ids, "member_count": len(self.members) - 1})
        self.members.remove(user)

    def edit(self, *, archived=None, locked=None):
        self.archived = self.archived if archived is None else archived
        self.locked = self.locked if locked is None else locked
        self.announce_self("THREAD_UPDATE")

    def delete(self):
        del self.world.channels[self.id]
        self.announce_self("THREAD_DELETE")

    def permissions_for(self, user):
        return self.parent.permissions_for(user)

    def visible_to(self, user):
        permissions = self.permissions_for(user)
        admitted = self.type is ChannelType.public_thread or user in self.members or permissions.manage_threads
        return permissions.view_channel and admitted

    def member_payload(self, user):
        return {"id": str(self.id), "user_id": str(user.id), "join_timestamp": timestamp(self.id), "flags": 0}

    def payload(self):
        bot = self.world.bot_user
        return {
            "id": str(self.id),
            "type": self.type.value,
            "guild_id": str(self.guild.id),
            "parent_id": str(self.parent.id),
            "owner_id": str(self.guild.owner.id),
            "name": self.name,
            "message_count": 0,
            "member_count": len(self.members),
            "thread_metadata": {
                "archived": self.archived,
                "locked": self.locked,
                "auto_archive_duration": 1440,
                "archive_timestamp": timestamp(self.id),
            },
        } | ({"member": self.member_payload(bot)} if bot in self.members else {})
