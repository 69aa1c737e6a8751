"""Finds faults in fixtures and tapes. Fixtures are judged by asking the real matcher."""
