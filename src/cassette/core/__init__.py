"""Tape types, matching and diagnosis. Knows HTTP and JSON, and no provider."""
