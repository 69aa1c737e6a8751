"""Reads an existing store for `cassette snapshot`, and never writes to it. A file a framework.

Each has a function `read(target, apps, sink)`, which returns True if it saw long-term memory and
left that out. The frameworks' services are not used, as they create tables, or stamp a session when
it is read.
"""
