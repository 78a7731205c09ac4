"""The selection criteria, the order that they put models in, and their significance points."""
