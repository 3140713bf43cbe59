-- Ids are Discord's. Times are seconds since 1970. A guild_id of 0 is a direct message or the terminal.

CREATE TABLE application (
    singleton INTEGER PRIMARY KEY CHECK (singleton = 1),
    id INTEGER NOT NULL,
    commands_digest TEXT  -- of the slash commands that were last synced
) STRICT;

-- Search options, as a JSON object of those that were set. A channel_id of 0 is the whole server.
CREATE TABLE settings (
    guild_id INTEGER NOT NULL,
    channel_id INTEGER NOT NULL,
    parent_channel_id INTEGER,
    options TEXT NOT NULL,
    PRIMARY KEY (guild_id, channel_id)
) STRICT;

-- What a server's admins decided, as a JSON object.
CREATE TABLE rules (
    guild_id INTEGER PRIMARY KEY,
    rules TEXT NOT NULL
) STRICT;

CREATE TABLE opt_outs (
    user_id INTEGER PRIMARY KEY
) STRICT;

CREATE TABLE exchanges (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    parent_id INTEGER REFERENCES exchanges ON DELETE SET NULL,
    guild_id INTEGER NOT NULL,
    channel_id INTEGER NOT NULL,
    parent_channel_id INTEGER,  -- for a thread, since Discord does not list the threads that go with a channel
    private_thread INTEGER NOT NULL,
    user_id INTEGER NOT NULL,
    prompt_message_id INTEGER UNIQUE,
    reply_message_id INTEGER UNIQUE,
    created_at REAL NOT NULL,
    ends_conversation INTEGER NOT NULL DEFAULT 0,
    model TEXT NOT NULL,
    options TEXT NOT NULL,
    latency_ms REAL NOT NULL,
    chosen INTEGER NOT NULL  -- which candidate is the reply
) STRICT;
CREATE INDEX exchanges_by_parent ON exchanges (parent_id);
CREATE INDEX exchanges_by_guild ON exchanges (guild_id);
CREATE INDEX exchanges_by_channel ON exchanges (channel_id);
CREATE INDEX exchanges_by_parent_channel ON exchanges (parent_channel_id) WHERE parent_channel_id IS NOT NULL;
CREATE INDEX exchanges_by_user ON exchanges (user_id, channel_id);
CREATE INDEX exchanges_by_age ON exchanges (guild_id, created_at);

-- Even with secure_delete, SQLite can leave a stale copy of a row when it moves the row between pages. Rows that are
-- only appended, and overwritten at the same size, never move. So text has a table of its own, and is erased that way.
CREATE TABLE texts (
    id INTEGER PRIMARY KEY,
    prompt TEXT NOT NULL,
    candidates TEXT NOT NULL
) STRICT;

CREATE TRIGGER erase_text AFTER DELETE ON exchanges BEGIN
    UPDATE texts SET
        prompt = replace(hex(zeroblob(length(CAST(prompt AS BLOB)))), '00', ' '),
        candidates = replace(hex(zeroblob(length(CAST(candidates AS BLOB)))), '00', ' ')
    WHERE id = old.id;
    -- Free the blanked rows that are too many pages away from a live one to make it move.
    DELETE FROM texts WHERE id < coalesce((SELECT min(id) FROM exchanges) - 1000, 9e18);
END;

CREATE VIEW log AS
SELECT exchanges.*, prompt, candidates, candidates -> chosen ->> 'text' AS reply FROM exchanges JOIN texts USING (id);

CREATE TRIGGER add_to_log INSTEAD OF INSERT ON log BEGIN
    INSERT OR IGNORE INTO exchanges (
        parent_id, guild_id, channel_id, parent_channel_id, private_thread, user_id,
        prompt_message_id, reply_message_id, created_at, model, options, latency_ms, chosen
    ) VALUES (
        (SELECT id FROM exchanges WHERE id = new.parent_id),  -- it may have been deleted while we decoded
        new.guild_id, new.channel_id, new.parent_channel_id, new.private_thread, new.user_id,
        new.prompt_message_id, new.reply_message_id, new.created_at, new.model, new.options, new.latency_ms, new.chosen
    );
    INSERT INTO texts SELECT last_insert_rowid(), new.prompt, new.candidates WHERE changes();
END;

CREATE TABLE ratings (
    exchange_id INTEGER NOT NULL REFERENCES exchanges ON DELETE CASCADE,
    user_id INTEGER NOT NULL,
    rating INTEGER NOT NULL CHECK (rating IN (-1, 1)),
    PRIMARY KEY (exchange_id, user_id)
) STRICT;
CREATE INDEX ratings_by_user ON ratings (user_id);

-- A report holds no text and no key to an exchange, so it outlives both.
CREATE TABLE reports (
    id INTEGER PRIMARY KEY,
    guild_id INTEGER NOT NULL,
    channel_id INTEGER NOT NULL,
    reply_message_id INTEGER NOT NULL,
    user_id INTEGER,  -- who reported it, until they delete their data
    created_at REAL NOT NULL,
    UNIQUE (reply_message_id, user_id)
) STRICT;
