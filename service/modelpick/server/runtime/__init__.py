"""Admission, scheduling, metrics and logs."""
