"""What the tests share: the real command, loopback servers, and sample calls."""
