"""The request bodies, with their descriptions and examples."""
