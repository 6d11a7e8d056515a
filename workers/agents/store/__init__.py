"""Sessions and turns in the database. Each function is one transaction's work, or a part of it.

The statements of every turn are built once, because building one costs more than running it.
"""
