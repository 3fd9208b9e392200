import numpy as np
import pytest
from numpy.testing import assert_allclose

from calls import codes, column, formula, polynomial


def textbook(design, y, rate, tolerance, most):
    w = np.zeros(design.shape[1])
    path = [w]
    for _ in range(most):
        step = 2 * rate * (y - design @ w) @ design
        path.append(w := w + step)
        if np.abs(step).max() < tolerance:
            break
    return np.array(path)


def descent(**options):
    return {"kind": "gradient_descent", **options}


def noisy(rng, rows=25):
    x = rng.uniform(-1, 1.5, rows)
    return {"x": x, "y": np.sin(2 * x) + rng.normal(0, 0.1, rows)}


@pytest.mark.parametrize("seed", range(40))
def test_a_given_rate_takes_the_textbook_steps(api, seed):
    rng = np.random.default_rng(seed)
    data, degree = noisy(rng, rng.choice([3, 25])), rng.integers(1, 5)
    design = np.vander(data["x"], degree + 1, True)
    limit = np.linalg.norm(design, 2) ** -2
    rate, tolerance = limit * rng.choice([0.05, 0.5, 0.9, 0.999]), 10.0 ** -rng.integers(2, 8)
    solver = descent(learning_rate=rate, tolerance=tolerance, max_iterations=5000, history_points=50)
    answer = api.fit(data, polynomial(degree), solver=solver)
    run, path = answer["convergence"], textbook(design, data["y"], rate, tolerance, 5000)

    kept = run["history"]["iteration"]
    assert run["iterations"] == len(path) - 1
    assert (kept[0], kept[-1], len(kept)) == (0, len(path) - 1, min(50, len(path)))
    assert (np.diff(kept) > 0).all()
    assert_allclose(run["history"]["coefficients"], path[kept], 1e-8, 1e-11)
    sse = ((data["y"] - path[kept] @ design.T) ** 2).sum(1)
    assert_allclose(run["history"]["sse"], sse, 1e-8, 1e-14)
    assert answer["statistics"]["sse"] == pytest.approx(sse[-1], rel=1e-6, abs=1e-14)
    assert run["max_stable_learning_rate"] == pytest.approx(limit)
    is_near = sse[-1] - run["optimal_sse"] <= 1e-6 * run["optimal_sse"] + 1e-12 * data["y"] @ data["y"]
    assert run["converged"] == is_near == ("not_converged" not in codes(answer))


@pytest.mark.parametrize("model", [polynomial(5), polynomial(3, intercept=False), formula("a + b*log(x)")])
@pytest.mark.parametrize("offset", [2, 2000, 1.76e9])
def test_without_a_rate_it_ends_at_the_least_squares_answer(api, model, offset):
    data = noisy(np.random.default_rng(0))
    data["x"] = data["x"] * (1 + offset / 1000) + 2 * offset
    answer, exact = api.fit(data, model, solver=descent()), api.fit(data, model)
    run = answer["convergence"]
    assert run["converged"]
    assert run["scale"]
    assert_allclose(column(answer), column(exact), 1e-9)
    assert (np.diff(run["history"]["sse"]) <= 0).all()
    assert run["history"]["sse"][0] == pytest.approx(data["y"] @ data["y"])
    assert_allclose(run["history"]["coefficients"][-2], column(exact), 1e-6)


def test_divergence_is_refused_with_the_stable_rate_and_the_history(api):
    data = noisy(np.random.default_rng(0))
    problem = api.refusal(data=data, model=polynomial(2), solver=descent(learning_rate=1))
    run, design = problem["convergence"], np.vander(data["x"], 3, True)
    assert (problem["code"], problem["errors"][0]["pointer"]) == ("diverged", "/solver/learning_rate")
    assert f"{np.linalg.norm(design, 2) ** -2:.6g}" in problem["detail"]
    assert_allclose(run["history"]["coefficients"], textbook(design, data["y"], 1, 0, run["iterations"]), 1e-9)


def test_raw_timestamps_cannot_be_descended_and_say_so(api):
    data = noisy(np.random.default_rng(0))
    problem = api.refusal(data=data | {"x": data["x"] + 1.76e9}, model=polynomial(3), solver=descent(scale=False))
    assert "pseudo_inverse" in problem["detail"]
