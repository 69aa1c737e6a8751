"""Results as tables or JSON. Decides nothing."""
