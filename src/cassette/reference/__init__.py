"""Generates the man pages, schemas, rule reference and picture. Run `make reference`."""
