"""Input as people produce it gives the clean result, or a message that names the cause."""

import json
import unicodedata

import numpy as np
import pytest

from tests.support.reference import HALD

COLUMNS = HALD["columns"] | {"site": ["é", "b", "c"] * 4 + ["b"]}
FORMULA = "y ~ x1 + x2 + site"
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
MATRIX = [[record[name] for name in ("x1", "x2", "site")] for record in RECORDS]


def with_row(**cells):
    return {"records": [*RECORDS, RECORDS[0] | cells]}


@pytest.mark.parametrize(
    ("data", "dropped"),
    [
        ({"records": RECORDS}, []),
        ({"x": MATRIX, "y": COLUMNS["y"], "names": ["x1", "x2", "site"]}, []),
        ({"x": [[1, *row] for row in MATRIX], "y": COLUMNS["y"], "names": ["one", "x1", "x2", "site"]}, []),
        ({"columns": COLUMNS | {"notes": [{"a": [1]}, "x", 3, None, np.inf]}}, []),
        ({"columns": COLUMNS | {"site": [unicodedata.normalize("NFD", "é"), "b ", " c", *COLUMNS["site"][3:]]}}, []),
        ({"columns": {f"{name} ": values for name, values in COLUMNS.items()}}, []),
        ({"columns": COLUMNS, "records": None, "categorical": None}, []),
        ({"records": [*RECORDS, {"x1": 3, "site": "unseen elsewhere"}]}, [13]),
        (with_row(x2=None), [13]),
        (with_row(y=np.nan), [13]),
        (with_row(site=np.nan), [13]),
        (with_row(site=""), [13]),
        (with_row(x2="NA"), [13]),
        (with_row(x2=-999) | {"missing": -999}, [13]),
        ({"columns": {name: dict(enumerate(values)) for name, values in COLUMNS.items()}}, []),
        (
            {
                "columns": COLUMNS
                | {"x1": dict(enumerate(COLUMNS["x1"])), "x2": dict([*enumerate(COLUMNS["x2"])][::-1])}
            },
            [],
        ),
    ],
)
def test_the_same_table_gives_the_same_answer(api, data, dropped):
    clean = api.post("subsets", data={"columns": COLUMNS}, formula=FORMULA)
    answer = api.post("subsets", data=data, formula=FORMULA, top=10.0, keep=[], criterion=None)
    names = [name.strip() for name in answer["terms"]]
    assert (names, answer["dropped_rows"]) == (clean["terms"], dropped)
    assert [m["criteria"] for m in answer["models"]] == [m["criteria"] for m in clean["models"]]


@pytest.mark.parametrize(
    ("x2", "cause"),
    [
        ([*COLUMNS["x2"][:12], "pending"], "mixes numbers and text ('pending' in row 12)"),
        ([str(value) for value in COLUMNS["x2"]], "numbers written as text"),
        ([f"{value},5" for value in COLUMNS["x2"]], "numbers written as text"),
        ([f"$1,2{value}.00" for value in COLUMNS["x2"]], "numbers written as text"),
        ([f"{value} %" for value in COLUMNS["x2"][:12]] + ["n/a"], "numbers written as text"),
        ([*COLUMNS["x2"][:12], np.inf], "infinite in row 12"),
        ([*COLUMNS["x2"][:12], 10**400], "infinite in row 12"),
        ([[value] for value in COLUMNS["x2"]], "arrays"),
        (COLUMNS["x2"][:12], "12 values"),
        *((["north", "south"] * 6 + [slip], "one category") for slip in ("North", "north.", "\uff4eorth")),
    ],
)
def test_ambiguous_columns_are_refused_by_name(api, x2, cause):
    response = api.send("subsets", data={"columns": COLUMNS | {"x2": x2}}, formula=FORMULA).json()
    assert (response["status"], response["errors"][0]["pointer"]) == (422, "/data/columns/x2")
    assert "'x2'" in response["detail"]
    assert cause in response["detail"]


def test_categorical_booleans_and_long_identifiers(api):
    codes = [2**60 + ["é", "b", "c"].index(site) for site in COLUMNS["site"]]
    for site in (codes, [str(code) for code in codes]):
        data = {"columns": COLUMNS | {"site": site, "x1": [x > 7 for x in COLUMNS["x1"]]}, "categorical": "site"}
        clean = {"columns": COLUMNS | {"x1": [int(x > 7) for x in COLUMNS["x1"]]}}
        answers = [api.post("fits", data=table, formula=FORMULA)["log_likelihood"] for table in (data, clean)]
        assert answers[0] == pytest.approx(answers[1])


def test_a_constant_column_is_the_intercept(api):
    x = np.column_stack([COLUMNS["x1"], np.ones(13), COLUMNS["x2"]])
    answer = api.post("subsets", data={"x": x, "y": COLUMNS["y"]}, keep="x2")
    assert (answer["terms"], answer["n_candidates"]) == (["x1", "x3"], 4)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"critrion": "aic"}, "critrion: Unknown field"),
        ({"criterion": "AIC!"}, "'aic'"),
        ({"top": "5"}, "top"),
        ({"formula": "y ~ X1"}, "'X1'"),
        ({"formula": None}, "formula is required"),
        ({"keep": ["x9"]}, "'x9' in keep"),
        ({"weights": "y"}, "whole number"),
        ({"data": {"columns": COLUMNS, "records": RECORDS}}, "exactly one"),
        ({"data": {"records": []}}, "no column"),
        ({"data": {"records": [RECORDS[0], 3]}}, "Row 1 of records must be an object"),
        ({"data": {"columns": COLUMNS, "levels": {"site": ["b", "b "]}}}, "'b' is listed twice"),
        ({"data": {"columns": COLUMNS, "numeric": "x1", "categorical": "x1"}}, "numeric and also"),
        ({"data": {"file": "sales.csv"}}, "multipart upload"),
        ({"data": {"x": [[1, 2], [3]], "y": [1, 2]}}, "Row 1"),
        ({"data": {"x": [[1, 2, 3], [3, 4, 7]], "y": [1, 2, 3]}}, "list of rows"),
        ({"data": {"columns": COLUMNS | {"y": [3] * 13}}}, "constant"),
        ({"data": {"columns": COLUMNS | {"x1": [None] * 13}}}, "no complete row"),
        ({"k" * 100_000 + str(index): 1 for index in range(60)}, "Unknown field"),
    ],
)
def test_faulty_requests_name_their_cause(api, changes, cause):
    assert cause in api.refusal("subsets", **{"data": {"columns": COLUMNS}, "formula": FORMULA} | changes)


def test_byte_order_mark_and_broken_json(api):
    body = json.dumps({"data": HALD, "formula": "y ~ ."})
    assert api.client.post("/v1/subsets", content=body.encode("utf-8-sig")).json() == api.post(
        "subsets", **json.loads(body)
    )
    for text in (b"", body[:-1].encode(), body.encode("utf-16"), b'{"formula": "\xe9"}', b'"\\ud800"'):
        response = api.client.post("/v1/subsets", content=text)
        assert (response.status_code, response.json()["status"]) == (400, 400)
    for method, path, status in (
        ("GET", "/v1/subsets", 405),
        ("GET", "/nowhere", 404),
        ("GET", "/v1/pretest/risk?x=1", 422),
    ):
        response = api.client.request(method, path)
        assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")


def test_two_columns_of_one_name_are_refused(api):
    body = json.dumps({"data": HALD, "formula": "y ~ x1"}).replace('"x2"', '"x1"')
    for text in (body, body.replace("x1", "x1" * 50_000)):
        problem = api.client.post("/v1/subsets", content=text).json()
        assert problem["status"] == 400
        assert 'duplicate key "x1' in problem["detail"]
        assert len(problem["detail"]) < 300


def test_a_name_that_looks_like_a_number_is_not_an_overflow(api):
    data = {"columns": {"NaN": COLUMNS["x1"], "Infinity": COLUMNS["x2"], "y": COLUMNS["y"]}}
    assert api.post("subsets", data=data, formula="y ~ .")["models"][0]["terms"] == ["NaN", "Infinity"]
    huge = [{"log_likelihood": -1.7e308, "n_parameters": 1}]
    assert api.send("rankings/log-likelihoods", models=huge, n=5).status_code == 422
