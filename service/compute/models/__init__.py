"""Least squares, the families, and the one Newton fitter that serves them."""
