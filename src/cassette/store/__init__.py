"""Finds, reads and safely writes files."""
