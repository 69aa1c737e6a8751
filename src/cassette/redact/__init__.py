"""Masks secrets: by name, by the shapes of well-known keys, and by value once one is seen."""

from cassette.redact.redactor import Redactor

__all__ = ["Redactor"]
