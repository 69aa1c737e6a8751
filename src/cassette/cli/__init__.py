"""The command line: parse, call, render, exit. A file a command."""

import gc

# Importing and loading make millions of objects, and next to no garbage.
gc.set_threshold(200_000)
