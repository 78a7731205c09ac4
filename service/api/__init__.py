"""HTTP: routes, body parsing and problem responses."""
