"""Choosing terms: exact search, stepwise search, orders, the pre-test and averaging."""
