"""Plays one trajectory through several agent backends, and says which of them is wrong."""
