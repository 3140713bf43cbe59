-- What admins do about a bad reply, and what lets them find one among millions.

-- The key is a keyed hash of the normalised prompt, so a correction outlives the prompt's text.
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    guild_id INTEGER NOT NULL,
    prompt_key BLOB NOT NULL,
    reply TEXT NOT NULL,
    UNIQUE (guild_id, prompt_key)
) STRICT;
CREATE TABLE correction_secret (secret BLOB NOT NULL) STRICT;
INSERT INTO correction_secret VALUES (randomblob(32));

CREATE TABLE bans (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    guild_id INTEGER NOT NULL,
    phrase TEXT NOT NULL,
    UNIQUE (guild_id, phrase)
) STRICT;

-- Each filter of the log has an index that lists its exchanges in order.
CREATE INDEX exchanges_by_member ON exchanges (user_id);
CREATE INDEX exchanges_by_top_channel ON exchanges (coalesce(parent_channel_id, channel_id));
CREATE INDEX ratings_by_rating ON ratings (rating, exchange_id);

CREATE TABLE reported (exchange_id INTEGER PRIMARY KEY REFERENCES exchanges ON DELETE CASCADE) STRICT;
INSERT OR IGNORE INTO reported SELECT exchanges.id FROM reports JOIN exchanges USING (reply_message_id);
CREATE TRIGGER mark_reported AFTER INSERT ON reports BEGIN
    INSERT OR IGNORE INTO reported SELECT id FROM exchanges WHERE reply_message_id = new.reply_message_id;
END;

-- Text search, over hashes: `all_grams` is in bot/store/grams.py.
CREATE VIEW searchable AS SELECT id, all_grams(prompt || char(10) || reply) AS text FROM log;
CREATE VIRTUAL TABLE search USING fts5 (text, content = '', columnsize = 0, detail = none, tokenize = 'ascii');
INSERT INTO search (search, rank) VALUES ('secure-delete', 1);
INSERT INTO search (rowid, text) SELECT * FROM searchable;
CREATE TRIGGER index_text AFTER INSERT ON texts BEGIN
    INSERT INTO search (rowid, text) SELECT * FROM searchable WHERE id = new.id;
END;
CREATE TRIGGER unindex_text BEFORE DELETE ON exchanges BEGIN
    INSERT INTO search (search, rowid, text) SELECT 'delete', * FROM searchable WHERE id = old.id;
END;
CREATE TRIGGER unindex_swapped BEFORE UPDATE OF chosen ON exchanges BEGIN
    INSERT INTO search (search, rowid, text) SELECT 'delete', * FROM searchable WHERE id = old.id;
END;
CREATE TRIGGER index_swapped AFTER UPDATE OF chosen ON exchanges BEGIN
    INSERT INTO search (rowid, text) SELECT * FROM searchable WHERE id = new.id;
END;

-- Running counts for the plots. A day's first and last id also bound a search by date.
CREATE TABLE tallies (
    kind TEXT NOT NULL,
    label ANY NOT NULL,
    count INTEGER NOT NULL,
    first_id INTEGER NOT NULL,
    last_id INTEGER NOT NULL,
    PRIMARY KEY (kind, label)
) STRICT, WITHOUT ROWID;

CREATE VIEW tally (kind, label, count, id) AS SELECT kind, label, count, last_id FROM tallies;
CREATE TRIGGER add_to_tally INSTEAD OF INSERT ON tally BEGIN
    INSERT INTO tallies VALUES (new.kind, new.label, new.count, new.id, new.id) ON CONFLICT DO UPDATE
    SET count = count + new.count, first_id = min(first_id, new.id), last_id = max(last_id, new.id);
END;

CREATE VIEW exchange_labels (id, kind, label) AS
SELECT id, 'day', date(created_at, 'unixepoch') FROM exchanges
UNION ALL SELECT id, 'latency', CAST(latency_ms AS INTEGER) FROM exchanges;
INSERT INTO tally SELECT kind, label, 1, id FROM exchange_labels;
CREATE TRIGGER count_exchange AFTER INSERT ON exchanges BEGIN
    INSERT INTO tally SELECT kind, label, 1, id FROM exchange_labels WHERE id = new.id;
END;
CREATE TRIGGER uncount_exchange BEFORE DELETE ON exchanges BEGIN
    INSERT INTO tally SELECT kind, label, -1, id FROM exchange_labels WHERE id = old.id;
    DELETE FROM ratings WHERE exchange_id = old.id;  -- now, while their setting can still be read
END;

CREATE VIEW rating_labels (id, user_id, kind, label) AS
SELECT id, ratings.user_id, iif(rating > 0, 'good', 'bad'), format(
    '%s size:%d alpha:%g %s%s',
    model, options ->> 'size', options ->> 'alpha', options ->> 'scoring', iif(options ->> 'plain', ' plain', '')
) FROM ratings JOIN exchanges ON id = exchange_id;
INSERT INTO tally SELECT kind, label, 1, id FROM rating_labels;
CREATE TRIGGER count_rating AFTER INSERT ON ratings BEGIN
    INSERT INTO tally SELECT kind, label, 1, id FROM rating_labels WHERE id = new.exchange_id AND user_id = new.user_id;
END;
CREATE TRIGGER uncount_rating BEFORE DELETE ON ratings BEGIN
    INSERT INTO tally SELECT kind, label, -1, id FROM rating_labels WHERE id = old.exchange_id AND user_id = old.user_id;
END;
