"""Answers are the same however they are cut up or compressed, and hold no undefined number."""

import gzip
import json
from dataclasses import asdict, dataclass

import anyio
import numpy as np
import pytest

from modelpick.data.per_row import ListPerRowOrNull, PerRow
from modelpick.errors import Refusal
from modelpick.server.encoding import answer
from modelpick.server.schemas.results import describe_result


@dataclass(frozen=True)
class Inner:
    name: str
    values: list[float]


@dataclass(frozen=True)
class Outer:
    parts: list[Inner]
    single: Inner | None = None
    per_row: PerRow | None = None
    lists: ListPerRowOrNull | None = None


describe_result(Outer)


def sent(result, limit=10**9, accept_encoding=""):
    response, messages = answer(result, Outer, limit, accept_encoding), []

    async def send(message):
        messages.append(message)

    anyio.run(response, {"type": "http"}, None, send)
    body = b"".join(message["body"] for message in messages[1:])
    assert len(body) == int(response.headers["content-length"])
    return body, response.headers.get("content-encoding")


@pytest.mark.parametrize(("parts", "values"), [(2, 3), (40_000, 2), (2, 120_000)])
def test_answers_of_any_size_are_the_same_json(parts, values):
    inner, lists = Inner("NaN", [0.1] * values), np.ones((values, 2))
    lists[0], lists[1, 0] = np.nan, np.inf
    expected = {"parts": [asdict(inner)] * parts, "single": asdict(inner), "per_row": list(range(values))}
    body, _ = sent(Outer([inner] * parts, inner, np.arange(float(values)), lists))
    assert json.loads(body) == expected | {"lists": [None, [None, 1]] + [[1, 1]] * (values - 2)}


@pytest.mark.parametrize(
    ("header", "encoding"), [("br, GZIP;q=0.5", "gzip"), ("*", "gzip"), ("gzip; q=0.0, *", None), ("", None)]
)
def test_large_answers_are_gzipped_for_those_who_accept_it(header, encoding):
    result = Outer([], per_row=np.arange(20_000.0))
    body, found = sent(result, accept_encoding=header)
    assert (found, gzip.decompress(body) if found else body) == (encoding, sent(result)[0])
    assert sent(Outer([]), accept_encoding=header)[1] is None


@pytest.mark.parametrize("rows", [100, 100_000])
def test_answers_have_a_limit(rows):
    result = Outer([], per_row=np.full(rows, 0.125))
    size = len(sent(result)[0])
    assert sent(result, size)
    with pytest.raises(Refusal, match="limit"):
        sent(result, size - 1, "gzip")


def test_an_overflow_blames_the_data_and_nan_does_not():
    with pytest.raises(Refusal, match="'values' overflows"):
        sent(Outer([Inner("a", [np.inf])]))
    with pytest.raises(FloatingPointError):
        sent(Outer([Inner("a", [np.nan])]))
