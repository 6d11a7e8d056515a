"""Backups: one verified file that restores on SQLite or PostgreSQL, in this release or a later one."""
