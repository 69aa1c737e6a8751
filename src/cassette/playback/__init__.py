"""Matches live requests against tapes, and explains why one does not match."""
