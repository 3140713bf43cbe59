"""The database schema, as numbered SQL files that run in order."""
