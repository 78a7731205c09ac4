"""Threads that share a search, and requests that share a process, must not upset one another."""

import threading
import time

import numpy as np
import pytest

from modelpick.budget import Budget
from modelpick.comparison.pair import compare_fits, fit_pair
from modelpick.comparison.tests.vuong import VuongOptions
from modelpick.criteria.definitions import CRITERIA
from modelpick.data.dependence import Rows
from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.errors import Refusal
from modelpick.fitting.definition import ModelSpec
from modelpick.fitting.model import prepare
from modelpick.selection.candidates import scorer_for
from modelpick.selection.exact.leaderboard import Leaderboard
from modelpick.selection.exact.prices import current_prices
from modelpick.selection.scoring import likelihood
from modelpick.selection.space import candidate_space
from modelpick.server.runtime.cores import Cores
from modelpick.server.runtime.job import Job
from modelpick.server.settings import Settings
from tests.support.searches import larger_problem, search, under


def test_prices_survive_a_model_joining_between_any_two_reads(kernels):
    blocks, y = larger_problem(0, k=30)
    model = prepare(Source(Table.of_columns(blocks | {"y": y})), ModelSpec(formula="y ~ ."), purpose="any_subsets")
    space = candidate_space(model.design, model.sample.table, (), False, 0, None)
    newcomers, idle = list(np.tri(30, dtype=bool)), threading.Lock()

    class Crowded(Leaderboard):
        def __getattribute__(self, name):
            if idle.acquire(blocking=False):
                if newcomers:
                    self.offer(newcomers.pop()[None])
                idle.release()
            return super().__getattribute__(name)

    with idle:
        board = Crowded(
            scorer_for(model, Rows(model.sample.weighting), "aic"), CRITERIA["aic"], space, top=10, per_size=2
        )
    while newcomers:
        assert np.isfinite(current_prices(board)).all()


@pytest.mark.parametrize("options", [{"per_size": 2}, {"top": 300}, {"max_terms": 5, "per_size": 3}])
def test_a_search_on_four_threads_always_gives_the_answer_of_one(kernels, options):
    blocks, y = larger_problem(0, k=46, n=300)
    alone = search(blocks | {"y": y}, blocks, **options)
    for _ in range(8):
        job = Job(Settings(), Cores(4, 1), time.monotonic())
        with job:
            assert under(job, search, blocks | {"y": y}, blocks, **options) == alone


@pytest.mark.parametrize(("family", "terms"), [("binomial", 14), ("binomial", 5), ("gaussian", 17)])
def test_fits_and_averages_on_four_threads_give_the_answer_of_one(kernels, monkeypatch, family, terms):
    monkeypatch.setattr(likelihood, "_DEAR_CLIMB", 0)
    blocks, y = larger_problem(0, k=terms, n=300)
    request = blocks | {"y": 1.0 * (y > 0)}, blocks, family
    alone = search(*request, average=terms != 14)
    for _ in range(3):
        job = Job(Settings(), Cores(4, 1), time.monotonic())
        with job:
            assert under(job, search, *request, average=terms != 14) == alone


@pytest.mark.parametrize("failing", [{1}, {2}, {1, 2}, {1, 2, 3}])
def test_whether_failed_candidates_end_a_search_does_not_depend_on_the_threads(kernels, monkeypatch, failing):
    blocks, y = larger_problem(0, k=6)

    def problem(fit, **_):
        return Refusal("Stuck.") if failing & set(fit.columns.tolist()) else None

    def outcome():
        try:
            return search(blocks | {"y": 1.0 * (y > 0)}, blocks, "binomial").models
        except Refusal as refusal:
            return refusal.detail

    monkeypatch.setattr(likelihood.Fit, "problem", problem)
    alone = outcome()
    monkeypatch.setattr(likelihood, "_DEAR_CLIMB", 0)
    for _ in range(3):
        job = Job(Settings(), Cores(4, 1), time.monotonic())
        with job:
            assert under(job, outcome) == alone


def test_a_request_that_waits_for_a_core_holds_nothing_that_another_needs(kernels):
    blocks, y = larger_problem(0, k=3)
    models = (
        ModelSpec(formula="y ~ x1 + x2", family="binomial", name="a"),
        ModelSpec(formula="y ~ x1 + x3", family="binomial", name="b"),
    )
    overtakers = []

    def compare():
        pair = fit_pair(Source(Table.of_columns(blocks | {"y": 1.0 * (y > 0)})), *models)
        return compare_fits(*pair, VuongOptions())

    class Waiting(Budget):
        def checkpoint(self):
            other = threading.Thread(target=lambda: overtakers.append(compare()))
            other.start()
            other.join(20)
            assert not other.is_alive()

    answer = under(Waiting(), compare)
    assert len(overtakers) > 10
    assert all(other == answer for other in overtakers)
