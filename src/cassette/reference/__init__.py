"""Generates the man pages, schemas and rule reference from the code. Run `make reference`."""
