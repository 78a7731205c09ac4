"""Significance points for the F test of optional terms, and the risk of deciding by them."""
