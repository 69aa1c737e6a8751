"""Record, replay and diagnose the HTTP traffic of LLM agents."""

__version__ = "0.1.0"
