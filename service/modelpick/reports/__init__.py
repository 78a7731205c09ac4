"""A fitted model as callers see it."""
