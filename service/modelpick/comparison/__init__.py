"""Comparing whole models: Vuong, Cox and confidence sets."""
