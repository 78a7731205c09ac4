"""The service's contract in Python."""
