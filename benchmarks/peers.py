"""What a caller would write on numpy, scipy, scikit-learn, statsmodels and lmfit in fitwell's place.

Each peer takes the columns and the request. A fit returns errors, intervals, p-values, statistics and a grid with both
bands, as fitwell does, but no warnings, equation or curve. Libraries are imported where they are used, so that the
command-line peer loads no more than it needs.
"""

import io
import warnings
from contextlib import suppress

import numpy as np
from scipy import special

GRID_POINTS = 101


def logistic(x, a, b, c):
    return a / (1 + b * np.exp(c * x))


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def dose_response(x, low, high, ec50, hill):
    return low + (high - low) / (1 + (ec50 / x) ** hill)


FORMULAS = {
    "a/(1+b*exp(c*x))": logistic,
    "a*exp(-k*x)+c": decay,
    "low+(high-low)/(1+(ec50/x)^hill)": dose_response,
}


def report(values, covariance, residuals, y):
    rows, dof, sse = len(y), len(y) - len(values), residuals @ residuals
    errors, t = np.sqrt(np.diag(covariance)), special.stdtrit(dof, 0.975)
    table = zip(values, errors, 2 * special.stdtr(dof, -np.abs(values / errors)), strict=True)
    return {
        "coefficients": [
            {"value": v, "std_error": e, "lower": v - t * e, "upper": v + t * e, "p_value": p} for v, e, p in table
        ],
        "covariance": covariance,
        "statistics": {
            "sse": sse,
            "dof": dof,
            "r_squared": 1 - sse / (rows * y.var()),
            "max_abs_residual": np.abs(residuals).max(),
            "aic": rows * np.log(sse / rows) + 2 * len(values),
        },
    }


def bands(value, jacobian, covariance, noise, dof):
    variance, t = ((jacobian @ covariance) * jacobian).sum(1), special.stdtrit(dof, 0.975)
    widths = {"confidence": t * np.sqrt(variance), "prediction": t * np.sqrt(variance + noise)}
    return {"value": value} | {name: {"lower": value - w, "upper": value + w} for name, w in widths.items()}


def with_grid(answer, x, linearize):
    axis, statistics = np.linspace(x.min(), x.max(), GRID_POINTS), answer["statistics"]
    noise, dof = statistics["sse"] / statistics["dof"], statistics["dof"]
    return answer | {"grid": {"axis": axis} | bands(*linearize(axis), answer["covariance"], noise, dof)}


def polynomial_answer(x, y, values, covariance, root_weight=1.0, residuals=False):
    """`values` and `covariance` have the highest power first."""
    fitted = np.polyval(values, x)
    answer = report(values, covariance, (y - fitted) * root_weight, y)
    answer = with_grid(answer, x, lambda axis: (np.polyval(values, axis), np.vander(axis, len(values))))
    return answer | ({"fitted": fitted, "residuals": y - fitted} if residuals else {})


def polyfit(data, request):
    x, y, root = data["x"], data["y"], np.sqrt(data["w"]) if "weights" in request else None
    values, covariance = np.polyfit(x, y, request["model"]["degree"], w=root, cov=True)
    return polynomial_answer(x, y, values, covariance, 1.0 if root is None else root, request.get("residuals"))


def statsmodels_wls(data, request):
    from statsmodels.api import WLS

    x, y, weights = data["x"], data["y"], data.get("w", 1.0)
    fit = WLS(y, np.vander(x, request["model"]["degree"] + 1), weights).fit()
    return polynomial_answer(x, y, fit.params, fit.cov_params(), np.sqrt(weights), request.get("residuals"))


def design_matrix(data, request):
    from sklearn.preprocessing import PolynomialFeatures

    inputs = np.column_stack([data[name] for name in sorted(data) if name != request.get("response")])
    return PolynomialFeatures(request["model"]["degree"]).fit_transform(inputs)


def surface_with(solve):
    def fit(data, request):
        design, y = design_matrix(data, request), data["y"]
        residuals = y - design @ (values := solve(design, y))
        noise = residuals @ residuals / (len(y) - len(values))
        return report(values, noise * np.linalg.inv(design.T @ design), residuals, y)

    return fit


def scikit_learn(design, y):
    from sklearn.linear_model import LinearRegression

    return LinearRegression(fit_intercept=False).fit(design, y).coef_


def descent(data, request):
    """On the normal equations, so that a step does not cost a pass over the rows."""
    x, y, rate = data["x"], data["y"], request["solver"]["learning_rate"]
    design = np.vander(x, request["model"]["degree"] + 1)
    gram, moments, w, path = design.T @ design, y @ design, np.zeros(design.shape[1]), []
    for _ in range(100_000):
        step = 2 * rate * (moments - gram @ w)
        path.append(w := w + step)
        if np.abs(step).max() < 1e-7:
            break
    covariance = np.linalg.inv(gram) * np.var(y - design @ w, ddof=len(w))
    return polynomial_answer(x, y, w, covariance) | {"history": np.array(path[:: len(path) // 200 + 1])}


def huber_numpy(data, request):
    x, y = data["x"], data["y"]
    design, root, before = np.vander(x, request["model"]["degree"] + 1), np.ones(len(y)), 0.0
    for _ in range(100):
        values = np.linalg.lstsq(design * root[:, None], y * root)[0]
        sizes = np.abs(y - design @ values)
        scale = np.median(sizes) / 0.6745
        root = np.sqrt(1 / np.maximum(sizes / (1.345 * scale), 1))
        if np.allclose(values, before, 1e-8, 0):
            break
        before = values
    return polynomial_answer(x, y, values, scale**2 * np.linalg.inv(design.T @ design), root)


def huber_statsmodels(data, request):
    from statsmodels.api import RLM

    fit = RLM(data["y"], np.vander(data["x"], request["model"]["degree"] + 1)).fit()
    return polynomial_answer(data["x"], data["y"], fit.params, fit.cov_params(), np.sqrt(fit.weights))


def auto_degree(data, request):
    """Every degree's SSE from one QR factorisation."""
    x, y = data["x"], data["y"]
    last = np.linalg.qr(np.c_[np.vander(x, 11, True), y], "r")[:, -1]
    sse = np.cumsum(last[::-1] ** 2)[::-1][1:]
    degree = np.argmin(len(y) * np.log(sse) + np.arange(11) * np.log(len(y)))
    return polyfit(data, {"model": {"degree": degree}})


def least_squares(*arguments):
    from scipy.optimize import curve_fit

    return curve_fit(*arguments)


def formula_answer(function, x, y, values, covariance):
    def linearize(axis):
        value, steps = function(axis, *values), np.diag(1e-7 * values)
        return value, np.column_stack([(function(axis, *values + s) - value) / s.sum() for s in steps])

    return with_grid(report(values, covariance, y - function(x, *values), y), x, linearize)


def starts(model):
    return {name: options["start"] for name, options in model["parameters"].items()}


def curve_fit(data, request):
    function, x, y = FORMULAS[request["model"]["formula"]], data["x"], data["y"]
    return formula_answer(function, x, y, *least_squares(function, x, y, [*starts(request["model"]).values()]))


def lmfit_model(data, request):
    from lmfit import Model

    function, x, y = FORMULAS[request["model"]["formula"]], data["x"], data["y"]
    fit = Model(function).fit(y, x=x, **starts(request["model"]))
    return formula_answer(function, x, y, np.array([*fit.best_values.values()]), fit.covar)


def restarts(data, request):
    """A hundred random starts on at most 500 rows, then the best of them on all the rows."""
    function, x, y = FORMULAS[request["model"]["formula"]], data["x"], data["y"]
    rng, shape, found = np.random.default_rng(0), (100, function.__code__.co_argcount - 1), []
    with warnings.catch_warnings(action="ignore"):
        for start in rng.choice([-1, 1], shape) * 10 ** rng.uniform(-3, 3, shape):
            with suppress(RuntimeError):
                values = least_squares(function, x[:500], y[:500], start)[0]
                found.append((np.nan_to_num(np.sum((y[:500] - function(x[:500], *values)) ** 2), nan=np.inf), *values))
    return formula_answer(function, x, y, *least_squares(function, x, y, min(found)[1:]))


def compare(data, request):
    x, y, ranking = data["x"], data["y"], []
    for model in request["models"]:
        if model["kind"] == "polynomial":
            values, covariance = np.polyfit(x, y, model["degree"], cov=True)
            residuals = y - np.polyval(values, x)
        else:
            function = FORMULAS[model["formula"]]
            values, covariance = least_squares(function, x, y, [*starts(model).values()])
            residuals = y - function(x, *values)
        sse, k = residuals @ residuals, len(values) + 1
        aicc = len(y) * np.log(sse / len(y)) + 2 * k * len(y) / (len(y) - k - 1)
        ranking.append({"model": model, "values": values, "covariance": covariance, "sse": sse, "aicc": aicc})
    return {"ranking": sorted(ranking, key=lambda entry: entry["aicc"])}


def group_loop(data, request):
    model, order, fits = request["model"], np.argsort(data["id"], kind="stable"), []
    function, start = FORMULAS.get(model.get("formula")), request.get("good_starts")
    start = start or (function and [*starts(model).values()])
    for rows in np.split(order, np.flatnonzero(np.diff(data["id"][order])) + 1):
        x, y = data["x"][rows], data["y"][rows]
        try:
            with warnings.catch_warnings(action="ignore"):
                fit = least_squares(function, x, y, start) if function else np.polyfit(x, y, model["degree"], cov=True)
                residuals = y - (function(x, *fit[0]) if function else np.polyval(fit[0], x))
            fits.append((fit[0], fit[1].diagonal(), residuals @ residuals, len(y) - len(fit[0])))
        except RuntimeError:
            fits.append((np.full(len(start), np.nan), np.full(len(start), np.nan), np.nan, 1))
    values, variances, sse, dof = (np.array(column).T for column in zip(*fits, strict=True))
    errors, t = np.sqrt(np.abs(variances)), special.stdtrit(dof, 0.975)
    p_values = 2 * special.stdtr(dof, -np.abs(values / errors))
    ends = {"lower": values - t * errors, "upper": values + t * errors}
    return {"value": values, "std_error": errors, "p_value": p_values, **ends, "statistics": {"sse": sse}}


def stored_bands(curve, x):
    values = np.array(curve["values"])
    return bands(np.polyval(values, x), np.vander(x, len(values)), curve["covariance"], curve["noise"], curve["dof"])


def predict(data, request):
    low, high = request["curve"]["range"]
    return stored_bands(request["curve"], data["x"]) | {"extrapolated": (data["x"] < low) | (data["x"] > high)}


def invert(_data, request):
    """For a curve that is known to rise, so that each value has one root."""
    from scipy.optimize.elementwise import find_root

    curve, values = request["curve"], np.array(request["values"])
    heights = {
        "value": lambda x: np.polyval(curve["values"], x),
        "lower": lambda x: stored_bands(curve, x)["prediction"]["upper"],
        "upper": lambda x: stored_bands(curve, x)["prediction"]["lower"],
    }
    ends = [find_root(lambda x, y, f=f: f(x) - y, curve["range"], args=(values,)).x.tolist() for f in heights.values()]
    return {"solutions": [[dict(zip(heights, root, strict=True))] for root in zip(*ends, strict=True)]}


def expand(data, request):
    return {"matrix": design_matrix(data, request)}


def plot(data, request):
    from matplotlib.figure import Figure

    grid, figure, image = polyfit(data, request)["grid"], Figure((7.2, 4.5), dpi=200), io.BytesIO()
    axes = figure.add_subplot(xlabel="x", ylabel="y")
    axes.plot(data["x"], data["y"], ".", label="data")
    for band in ("prediction", "confidence"):
        axes.fill_between(grid["axis"], *grid[band].values(), alpha=0.3, label=band)
    axes.plot(grid["axis"], grid["value"], label="fit")
    axes.legend(loc="upper left")
    figure.savefig(image, format="png")
    return image.getvalue()


PEERS = {
    "numpy polyfit": polyfit,
    "statsmodels WLS": statsmodels_wls,
    "numpy lstsq": surface_with(lambda design, y: np.linalg.lstsq(design, y)[0]),
    "scikit-learn": surface_with(scikit_learn),
    "numpy descent": descent,
    "numpy IRLS": huber_numpy,
    "statsmodels RLM": huber_statsmodels,
    "numpy QR": auto_degree,
    "scipy curve_fit": curve_fit,
    "lmfit": lmfit_model,
    "curve_fit restarts": restarts,
    "polyfit and curve_fit": compare,
    "a loop": group_loop,
    "numpy polyval": predict,
    "scipy find_root": invert,
    "PolynomialFeatures": expand,
    "matplotlib": plot,
}
