"""The command line: parse, call, render, exit. A file a command."""
