"""Tests and decisions: significance points, the pre-test, Vuong, Cox and confidence sets."""
