"""Bytes <-> Tape. A file a format; `detect` tells them apart by their top-level keys."""
