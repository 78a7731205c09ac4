"""Weights and averages over all candidates."""
