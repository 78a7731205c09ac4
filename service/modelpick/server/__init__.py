"""HTTP: the application, its routes, and what surrounds every request."""
