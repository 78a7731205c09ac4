"""The exact search, by branch and bound."""
