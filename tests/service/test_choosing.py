"""The automatic degree, and /v1/compare."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from calls import codes, formula, polynomial


@pytest.mark.parametrize("rows", [40, 30_000])
@pytest.mark.parametrize("noise", [0.05, 1e-9])
def test_the_automatic_degree_has_the_lowest_bic(api, rows, noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, rows)
    y = 1 + x - 2 * x**4 + rng.normal(0, noise, rows)
    chosen = api.fit({"x": x, "y": y}, polynomial("auto"))["degree_selection"]
    oracle = [sm.OLS(y, np.polynomial.legendre.legvander(x, d)).fit().bic + np.log(rows) for d in range(11)]
    assert chosen["degrees"] == list(range(11))
    assert_allclose(chosen["bic"], oracle, 1e-6)
    assert chosen["degree"] == np.argmin(oracle) == 4


@pytest.mark.parametrize("degree", range(6))
def test_exact_data_gets_its_own_degree(api, degree):
    x = np.linspace(1990, 2020, 31)
    assert api.fit({"x": x, "y": (x - 2000) ** degree / 7}, polynomial("auto"))["degree_selection"]["degree"] == degree


def test_a_two_level_factor_does_not_stop_the_degree(api):
    rng = np.random.default_rng(1)
    a, b = rng.integers(0, 2, 200), rng.uniform(-1, 1, 200)
    answer = api.fit({"a": a, "b": b, "y": a + b**3 + rng.normal(0, 0.01, 200)}, polynomial("auto"), response="y")
    assert answer["degree_selection"]["degree"] == 3


def test_outliers_do_not_hide_the_degree_from_a_robust_loss(api):
    x = np.linspace(-1, 1, 80)
    y = x**3 + np.random.default_rng(2).normal(0, 0.02, 80) + 30 * (np.arange(80) % 16 == 8)
    assert api.fit({"x": x, "y": y}, polynomial("auto"), loss="cauchy")["degree_selection"]["degree"] == 3


def test_models_are_ranked_on_the_same_rows(api):
    rng = np.random.default_rng(3)
    x, u = rng.uniform(0, 3, (2, 30))
    y = 1 + x + 0.1 * x**2 + rng.normal(0, 0.1, 30)
    u[0] = np.nan
    models = [formula("a+b*x"), formula("a+b*x+c*x^2"), formula("a+b*x+c*u"), formula("a*log(-x)")]
    answer = api.call("compare", data={"x": x, "u": u, "y": y}, models=models, response="y")

    x, u, y = x[1:], u[1:], y[1:]
    oracles = [sm.OLS(y, sm.add_constant(design)).fit() for design in (x, np.c_[x, x**2], np.c_[x, u])]
    aicc = np.array([-2 * fit.llf + 2 * (k := len(fit.params) + 1) * 29 / (29 - k - 1) for fit in oracles])
    assert [entry["model"] for entry in answer["ranking"]] == [models[i] for i in np.argsort(aicc)]
    assert_allclose([entry["aicc"] for entry in answer["ranking"]], np.sort(aicc))
    support = np.exp(-np.sort(aicc) / 2)
    assert_allclose([entry["weight"] for entry in answer["ranking"]], support / support.sum())
    assert [(entry["model"], entry["code"]) for entry in answer["failed"]] == [(models[3], "not_evaluable")]
    assert (answer["rows"], codes(answer)) == (29, {"rows_dropped"})


def test_by_default_the_presets_compete(api):
    x = np.geomspace(0.1, 50, 25)
    y = 10 * x / (3 + x) + np.random.default_rng(4).normal(0, 0.05, 25)
    best = api.call("compare", data={"x": x, "y": y})["ranking"][0]
    assert best["model"] == {"kind": "preset", "name": "michaelis_menten"}
    assert api.fit({"x": x, "y": y}, best["model"])["curve"] == best["curve"]


def test_a_fault_in_one_model_points_at_it(api):
    problem = api.refusal("compare", data={"x": [1, 2], "y": [1, 2]}, models=[polynomial(1), formula("a*(x")])
    assert problem["errors"][0]["pointer"] == "/models/1/formula"
