"""Long JSON against the standard library's parser, gzip, forms, the limits on decoded size, and pointers."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pytest

from modelpick.data.cells import parse
from modelpick.server.long_json import LONG_BYTES, parse_json
from modelpick.server.schemas.data import Data
from tests.support.reference import HALD
from tests.support.serving import serving
from tests.support.uploads import as_arrow, as_parquet, upload

REQUEST = {"data": HALD, "formula": "y ~ ."}
NUMBERS = json.dumps(list(range(100_000)))[1:-1]


def parsed(text):
    return parse_json(np.frombuffer(bytearray(text.encode()), np.uint8), Data, lambda values: None)


def random_value(random, size):
    if size < 2:
        return [1.5, -7, None, True, 'a"], \\', "é{", [], {}][random.integers(8)]
    sizes = random.multinomial(size, random.dirichlet([0.3] * 4)) if random.random() < 0.7 else [1] * size
    parts = [random_value(random, part) for part in sizes]
    return parts if random.random() < 0.5 else {f'"{key},': part for key, part in enumerate(parts)}


@pytest.mark.parametrize("seed", range(8))
def test_long_documents_are_what_json_says(kernels, seed):
    document = random_value(np.random.default_rng(seed), 60_000)
    text = json.dumps(document, indent=[None, 1][seed % 2])
    assert len(text) > LONG_BYTES
    assert parsed(f" {text}\n") == document


@pytest.mark.parametrize(
    "template",
    [
        '{"y": [%s,]}', '{"y": [,%s]}', '{"y": [%s}}', '{"y": [%s]', '{"y": [%s]]}', '{"y": [%s] 1}', '{"y": [%s],}',
        '{"y" [%s]}', '{[%s]: 1}', '{"y": [%s]} x', 'x {"y": [%s]}', '{"y": [%s]}[]', '{"y": [%s], "y": 1}',
        '{"y": [%s, 01]}', '{"y": [%s 2]}', '{"y": [%s, "]}', '{"y": [[%s][]]}', "[" * 300 + "%s" + "]" * 300,
    ],
    ids=lambda template: template[:30],
)  # fmt: skip
def test_long_text_that_is_not_json_is_refused(kernels, template):
    with pytest.raises(ValueError, match=r"\w"):
        parsed(template % NUMBERS)


def test_long_arrays_keep_every_digit(kernels):
    values = np.random.default_rng(0).integers(0, 2**63 - 2**52, 60_000).view(np.float64) % 1e15
    document = parsed(json.dumps({"y": values.tolist(), "columns": {"gaps": [*values.tolist(), np.nan, None]}}))
    assert np.array_equal(parse(document["y"], False).numbers, values)
    assert np.array_equal(parse(document["columns"]["gaps"], False).numbers, [*values, np.nan, np.nan], equal_nan=True)


def middling_columns():
    """Each is too short to be cut, and together they are long."""
    numbers = np.random.default_rng(0).normal(size=(40, 500)).tolist()
    return {f"é\0{j}": column for j, column in enumerate(numbers)}


@pytest.mark.parametrize("odd", [None, True, "text", "1.5", 2**53 + 1, 2**70, float("nan")])
def test_middling_columns_keep_their_digits_and_their_other_cells(kernels, odd):
    columns = middling_columns()
    expected, columns["odd"] = dict(columns), [odd, *range(499)]
    found = parsed(json.dumps({"columns": columns}))["columns"]
    assert list(found) == list(columns)
    assert json.dumps(found.pop("odd")) == json.dumps(columns["odd"])
    assert {name: parse(cells, False).numbers.tolist() for name, cells in found.items()} == expected


@pytest.mark.parametrize("place", [1, 39])
def test_a_middling_column_may_not_come_twice(kernels, place):
    text = json.dumps({"columns": middling_columns()})
    with pytest.raises(ValueError, match="duplicate key"):
        parsed(text.replace(f'u0000{place}"', 'u00000"'))


@pytest.mark.parametrize("rows", [([1], [2, 3, 4]), ([1, [2]], [3, 4]), (5, [1, 2, 3]), ([], [1, 2, 3, 4])])
def test_a_long_matrix_with_the_right_count_of_numbers_may_still_be_ragged(api, rows):
    x = np.random.default_rng(0).normal(size=(20_000, 2)).tolist()
    x[15_000:15_002] = rows
    detail = api.refusal("fits", data={"x": x, "y": list(range(20_000))})
    assert "Row 15000 of x" in detail or "arrays or objects" in detail


def test_long_vectors_are_checked_like_short_ones(api):
    a, b = np.random.default_rng(0).normal(size=(2, 30_000)).tolist()
    models = [{"log_likelihoods": values, "n_parameters": 1} for values in (a, b)]
    found = api.post("rankings/log-likelihoods", models=models)["models"]
    assert sorted(model["log_likelihood"] for model in found) == pytest.approx(sorted([sum(a), sum(b)]))
    for fault in (None, True, "1", np.nan):
        b[29_000] = fault
        problem = api.send("rankings/log-likelihoods", models=models).json()
        assert problem["errors"][0]["pointer"] == "/models/1/log_likelihoods/29000"


def test_tables_and_strings_past_their_limits(api):
    names = list(map(str, range(250_001)))
    for data in (
        {"columns": {name: [1] for name in names}},
        {"records": [{name: 1} for name in names]},
        {"x": [names]},
    ):
        assert "limit of 250000 columns" in api.refusal("fits", data=data)
    assert "string" in api.send("fits", formula="a" * 2**24).json()["detail"]


def test_gzipped_requests(api):
    text, gzipped = json.dumps(REQUEST).encode(), {"Content-Encoding": "gzip"}
    form = api.client.build_request("POST", "/v1/fits", files={"request": (None, text)})
    for content, headers in (
        (gzip.compress(text), {}),
        (gzip.compress(text[:50]) + gzip.compress(text[50:]), {}),
        (gzip.compress(form.read()), {"Content-Type": form.headers["content-type"]}),
    ):
        assert api.client.post("/v1/fits", content=content, headers=headers | gzipped).json() == api.post(
            "fits", **REQUEST
        )


FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n{}\r\n'


@pytest.mark.parametrize(
    ("content", "headers", "status", "cause"),
    [
        (b"y,x\n1,2\n", {"Content-Type": "text/csv"}, 415, "CSV"),
        (b"y,x\n1,2\n", {}, 415, "CSV"),
        (b"a=1&b=2", {"Content-Type": "application/x-www-form-urlencoded"}, 415, "form"),
        (b"{", {"Content-Type": "application/x-www-form-urlencoded"}, 400, "not JSON"),
        (as_parquet(pa.table({"y": [1]})), {}, 415, "Parquet"),
        (gzip.compress(b"{}"), {}, 415, "Content-Encoding: gzip"),
        (b"{}", {"Content-Encoding": "br"}, 415, "'br'"),
        (b"{}", {"Content-Encoding": "gzip"}, 400, "gzip"),
        (b"", {"Content-Type": "multipart/form-data"}, 400, "boundary"),
        (b"{}", FORM, 400, "multipart"),
        (PART % b"request", FORM, 400, "truncated"),
        (PART % b"request" * 2 + b"--b--", FORM, 400, "two parts"),
        (PART % b"formula" + b"--b--", FORM, 422, "the part request"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_bodies_are_refused_by_name(api, content, headers, status, cause):
    problem = api.client.post("/v1/fits", content=content, headers=headers).json()
    assert (problem["status"], cause in problem["detail"]) == (status, True), problem


def test_limits_apply_to_the_decoded_size():
    zeros = pa.table({"y": np.zeros(200_000), "x": np.zeros(200_000)})
    words = pa.table({"y": np.arange(50.0), "x": [f"{k}{'a' * 50_000}" for k in range(50)]})
    files = [
        ("t.csv.gz", gzip.compress(b"y,x\n" + b"1,2\n" * 300_000)),
        ("t.csv", b"y,x\n" + b"1,2\n" * 160_000),
        ("t.parquet", as_parquet(zeros)),
        ("t.parquet", as_parquet(words, compression="zstd")),
        ("t.arrow", as_arrow(words, compression="zstd")),
        (
            "t.arrows",
            as_arrow(words.set_column(1, "x", words["x"].dictionary_encode()), stream=True, compression="lz4"),
        ),
        ("t.arrows", as_arrow(pa.table({"y": pa.nulls(10**6), "x": pa.nulls(10**6)}), stream=True)),
    ]
    with serving(max_body_bytes=1_000_000, max_body_values=300_000) as server, server.client() as client:
        responses = [upload(client, "fits", file, formula="y ~ x") for file in files]
        spaces = gzip.compress(b" " * 2_000_000)
        responses.append(client.post("/v1/fits", content=spaces, headers={"Content-Encoding": "gzip"}))
    assert [(r.status_code, "limit of" in r.text) for r in responses] == [(413, True)] * len(responses)


@pytest.mark.parametrize(
    ("path", "body", "pointer"),
    [
        ("subsets", REQUEST | {"keep": "x9"}, "/keep"),
        ("subsets", REQUEST | {"keep": ["x1", "x9"]}, "/keep/1"),
        ("fits", {"data": HALD}, ""),
        ("fits", {"formula": "y ~ ."}, ""),
        (
            "fits",
            {"data": {"columns": {"y": [1, 2], "a/~" * 30: [1, "b"]}}, "formula": "y ~ ."},
            "/data/columns/" + "a~1~0" * 30,
        ),
        ("fits", REQUEST | {"data": HALD | {"levels": {"x9": ["a"]}}}, "/data/levels/x9"),
        ("pretest", REQUEST | {"new_data": {"records": [{"x1": 1}]}}, "/new_data"),
        ("pretest", REQUEST | {"formula": "y ~ x1", "new_data": {"columns": {"x1": ["a"]}}}, "/new_data/columns/x1"),
        ("vuong", {"data": HALD, "a": {"formula": "y ~ x1"}, "b": {}}, "/b"),
        ("orders", {"kind": "autoregression", "y": [1, 2, "a"], "max_order": 1}, "/y"),
    ],
)
def test_pointers_resolve_in_what_was_sent(api, path, body, pointer):
    assert api.send(path, **body).json()["errors"][0]["pointer"] == pointer
