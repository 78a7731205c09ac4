"""The example requests in the OpenAPI document. A test runs each of them."""

from typing import Any

from pydantic import ConfigDict

# Heat evolved by setting cement: A. Hald (1952), Statistical Theory with Engineering Applications.
HALD: dict[str, Any] = {
    "columns": {
        "x1": [7, 1, 11, 11, 7, 11, 3, 1, 2, 21, 1, 11, 10],
        "x2": [26, 29, 56, 31, 52, 55, 71, 31, 54, 47, 40, 66, 68],
        "x3": [6, 15, 8, 8, 6, 9, 17, 22, 18, 4, 23, 9, 8],
        "x4": [60, 52, 20, 47, 33, 22, 6, 44, 22, 26, 34, 12, 12],
        "y": [78.5, 74.3, 104.3, 87.6, 95.9, 109.2, 102.7, 72.5, 93.1, 115.9, 83.8, 113.3, 109.4],
    }
}
# Made-up numbers from here on.
VISITS = {
    "columns": {
        "visits": [0, 2, 0, 1, 7, 0, 3, 12, 1, 0, 5, 9, 0, 2, 15, 4],
        "age": [23, 31, 35, 38, 44, 47, 52, 55, 58, 29, 63, 66, 41, 70, 74, 77],
    }
}
FIRST = {"name": "first", "n_parameters": 3, "log_likelihoods": [-1.0, -1.2, -0.8, -2.1, -0.9, -1.3, -0.7, -1.0]}
SECOND = {"name": "second", "n_parameters": 2, "log_likelihoods": [-1.5, -1.1, -1.1, -2.7, -1.3, -1.2, -1.3, -1.4]}
POISSON = {"name": "poisson", "formula": "visits ~ age", "family": "poisson"}
NEGATIVE_BINOMIAL = {"name": "negative binomial", "formula": "visits ~ age", "family": "negative_binomial"}


def example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})
