"""The distributions of a response, and the wrappers that modify them."""
