"""Arrays in, frozen results out. The docstrings on result fields become the descriptions in the API."""
