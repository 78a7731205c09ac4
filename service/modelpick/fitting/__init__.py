"""Least squares, and the one Newton fitter that serves every family."""
