"""Wire formats of provider APIs, translated to and from one conversation model."""
