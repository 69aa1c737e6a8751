"""Sockets: connections, the request pipeline, upstream calls and wrapped commands."""
