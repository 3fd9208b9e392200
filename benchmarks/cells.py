"""What is timed: each feature and interface, with a maker of fresh random requests and the peers that can serve it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from peers import FORMULAS

LOGISTIC, DECAY, DOSE_RESPONSE = FORMULAS
SIZES = (100, 10_000, 1_000_000)
LINEAR = ("numpy polyfit", "statsmodels WLS")


class Cell(NamedTuple):
    make: Callable  # (generator, rows) -> request
    peers: tuple[str, ...]
    route: str = "fit"
    via: str = "columns"  # or rows, dates, saved, command, or a file's extension
    sizes: tuple[int, ...] = SIZES


def polynomial(degree):
    return {"kind": "polynomial", "degree": degree}


def formula(text, **starts):
    return {"kind": "formula", "formula": text, "parameters": {name: {"start": v} for name, v in starts.items()}}


def wave(rng, rows, degree=5, **fields):
    x = rng.uniform(-1, 2, rows)
    return {"data": {"x": x, "y": np.sin(2 * x) + rng.normal(0, 0.1, rows)}, "model": polynomial(degree), **fields}


def weighted(rng, rows):
    request = wave(rng, rows, weights="w")
    request["data"]["w"] = rng.uniform(0.8, 1.2, rows)
    return request


def spiked(rng, rows):
    request = wave(rng, rows, loss="huber")
    request["data"]["y"][::25] += 5
    return request


def dated(rng, rows):
    request = wave(rng, rows)
    moments = np.datetime64("2024-01-01") + (request["data"]["x"] * 1e7).astype("timedelta64[s]")
    request["data"]["x"] = np.datetime_as_string(moments, timezone="UTC").tolist()
    return request


def descent(rng, rows):
    return wave(rng, rows, 4, solver={"kind": "gradient_descent", "learning_rate": 0.01 / rows})


def surface(rng, rows, inputs=3, degree=3):
    columns = rng.uniform(-1, 3, (inputs, rows))
    data = {f"x{i}": x for i, x in enumerate(columns)} | {"y": columns[0] * columns.sum(0) + rng.normal(size=rows)}
    return {"data": data, "response": "y", "model": polynomial(degree)}


def growth(rng, rows, **starts):
    x = rng.uniform(0, 12, rows)
    y = FORMULAS[LOGISTIC](x, 40, 60, -0.9) + rng.normal(size=rows)
    return {"data": {"x": x, "y": y}, "model": formula(LOGISTIC, **starts)}


def rivals(rng, rows):
    models = [polynomial(1), polynomial(3), formula(LOGISTIC, a=30, b=20, c=-0.6), formula(DECAY, a=-60, k=0.1, c=60)]
    return {"data": growth(rng, rows)["data"], "models": models}


def sensors(rng, rows):
    request = wave(rng, rows, 2, group_by="id")
    request["data"]["id"] = np.repeat(np.arange(rows // 20), np.resize([16, 24, 18, 22, 20], rows // 20))
    return request


def plate(rng, rows, is_given=True):
    """Without starts, a tenth of the curves are flat, and only the peer is told where to begin."""
    x, count = np.repeat(np.geomspace(1e-3, 1e3, 10), 2), rows // 20
    high = np.where((np.arange(count) % 10 == 9) & (not is_given), 10, 90)[:, None]
    ec50, hill = 10 ** rng.uniform(-1, 1, (count, 1)), rng.uniform(0.7, 1.5, (count, 1))
    y = FORMULAS[DOSE_RESPONSE](x, 10, high, ec50, hill) + rng.normal(0, 2, (count, 20))
    starts = {"low": 10, "high": 90, "ec50": 1, "hill": 1}
    data = {"id": np.repeat(np.arange(count), 20), "x": np.tile(x, count), "y": y.ravel().round(3)}
    request = {"data": data, "group_by": "id", "model": formula(DOSE_RESPONSE, **starts if is_given else {})}
    return request if is_given else request | {"good_starts": [*starts.values()]}


def calibration():
    """The rising cubic that predict and invert are timed on."""
    x = np.linspace(0, 4, 50)
    return {"x": x, "y": x + 0.1 * x**3 + np.random.default_rng(0).normal(0, 0.05, 50)}


CELLS = {
    "Polynomial, degree 5": Cell(wave, LINEAR),
    "Polynomial, degree 10": Cell(lambda rng, rows: wave(rng, rows, 10), LINEAR),
    "Surface, 20 terms": Cell(surface, ("numpy lstsq", "scikit-learn")),
    "Surface, 126 terms": Cell(
        lambda rng, rows: surface(rng, rows, 5, 4), ("numpy lstsq", "scikit-learn"), sizes=(300, 10_000, 100_000)
    ),
    "Gradient descent": Cell(descent, ("numpy descent",)),
    "Weights": Cell(weighted, LINEAR),
    "Residuals": Cell(lambda rng, rows: wave(rng, rows, residuals=True), LINEAR),
    "Huber loss": Cell(spiked, ("numpy IRLS", "statsmodels RLM")),
    "Automatic degree": Cell(lambda rng, rows: wave(rng, rows, "auto"), ("numpy QR",)),
    "Formula, with starts": Cell(lambda rng, rows: growth(rng, rows, a=30, b=20, c=-0.6), ("scipy curve_fit", "lmfit")),
    "Formula, no starts": Cell(growth, ("curve_fit restarts",)),
    "Compare 4 models": Cell(rivals, ("polyfit and curve_fit",), "compare"),
    "Groups, polynomial": Cell(sensors, ("a loop",), "fit/groups"),
    "Groups, formula": Cell(plate, ("a loop",), "fit/groups", sizes=(100, 10_000, 200_000)),
    "Groups, no starts, a tenth flat": Cell(
        lambda rng, rows: plate(rng, rows, is_given=False), ("a loop",), "fit/groups", sizes=(100, 10_000, 200_000)
    ),
    "Predict": Cell(lambda rng, rows: {"at": {"x": rng.uniform(0, 4, rows)}}, ("numpy polyval",), "predict"),
    "Invert": Cell(lambda rng, rows: {"values": rng.uniform(1, 9, rows)}, ("scipy find_root",), "invert"),
    "Expand": Cell(
        lambda rng, rows: {"data": wave(rng, rows)["data"], "model": polynomial(2)}, ("PolynomialFeatures",), "expand"
    ),
    "Plot, PNG": Cell(wave, ("matplotlib",), "plot?format=png"),
    "Save a fit": Cell(wave, LINEAR, "fits/benchmark", "saved"),
    "JSON rows": Cell(wave, LINEAR, via="rows"),
    "JSON dates": Cell(dated, LINEAR, via="dates"),
    "CSV upload": Cell(wave, LINEAR, via="csv"),
    "xlsx upload": Cell(wave, LINEAR, via="xlsx", sizes=(100, 10_000, 100_000)),
    "Parquet upload": Cell(wave, LINEAR, via="parquet"),
    "Arrow upload": Cell(wave, LINEAR, via="arrow"),
    "Command line, CSV": Cell(wave, ("pandas and polyfit",), via="command"),
}
