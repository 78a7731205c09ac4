"""Choosing terms: exact search, stepwise search, orders and averaging."""
