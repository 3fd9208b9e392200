import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from calls import codes, column, formula, message, polynomial, preset

CONSTANTS = {"huber": 1.345, "cauchy": 2.385}


@pytest.mark.parametrize("loss", CONSTANTS)
@pytest.mark.parametrize(
    ("model", "function", "truth"),
    [
        (polynomial(2), lambda x, a, b, c: a + b * x + c * x**2, [1, 2, -0.3]),
        (formula("a*exp(-k*x)+c"), lambda x, a, k, c: a * np.exp(-k * x) + c, [5, 0.8, 1]),
    ],
)
def test_the_loss_is_at_its_minimum_and_the_outliers_are_named(api, loss, model, function, truth):
    x = np.linspace(0, 5, 60)
    y = function(x, *truth) + np.random.default_rng(0).normal(0, 0.05, 60)
    y[[7, 30, 31]] += [3, -40, 9]
    answer = api.fit({"x": x, "y": y}, model, loss=loss)
    robust = answer["robust"]
    settings = {"loss": loss, "f_scale": CONSTANTS[loss] * robust["scale"], "xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
    assert_allclose(column(answer), least_squares(lambda t: function(x, *t) - y, truth, **settings).x, 1e-6)
    assert robust["scale"] == pytest.approx(0.05, 0.25)
    assert (np.abs(column(answer) - truth) < 3 * column(answer, "std_error")).all()
    assert {7, 30, 31} <= set(robust["downweighted_rows"])
    assert codes(answer) == {"outliers"}
    assert "row 7, row 30 and row 31." in message(answer, "outliers")


@pytest.mark.parametrize("loss", CONSTANTS)
def test_exact_rows_with_one_outlier_give_the_exact_line(api, loss):
    x = np.arange(12.0)
    assert_allclose(column(api.fit({"x": x, "y": 2 + 3 * x + 50 * (x == 4)}, polynomial(1), loss=loss)), [2, 3], 1e-9)


@pytest.mark.parametrize("row", [0, 4, 12, 23])
def test_one_wild_well_does_not_capture_a_dose_response_curve(api, row):
    x = np.repeat(10.0 ** np.arange(-3, 5), 3)
    y = 100 * x / (x + 3) + np.random.default_rng(row).normal(0, 2, 24)
    y[row] = 1e5
    answer = api.fit({"x": x, "y": y}, preset("logistic4"), loss="cauchy")
    assert_allclose(api.predict(answer, at={"x": [0.001, 3, 1e4]})["value"], [0, 50, 100], 0, 5)
