"""Runs the blocks of docs/recipes.md. What they print must be what the page shows, and what scipy finds."""

import os
import re
import shutil
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from openpyxl import load_workbook
from scipy.optimize import brentq, curve_fit

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "examples" / "recipes"
RECIPES = re.split(r"^## ", (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8"), flags=re.M)[1:]


@pytest.fixture
def follow(server, tmp_path):
    def follow(topic):
        [recipe] = [recipe for recipe in RECIPES if topic in recipe.partition("\n")[0]]
        *steps, (_, shown) = re.findall(r"^```(\w+)\n(.*?)^```", recipe, re.M | re.S)
        shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
        printed = "".join(run(language, code.replace("http://127.0.0.1:8000", server.url)) for language, code in steps)
        assert printed == shown
        return printed

    def run(language, code):
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
        command = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}[language]
        return subprocess.check_output([*command, code], cwd=tmp_path, env=environment, text=True, timeout=120)

    return follow


def numbers(pattern, text):
    return [float(number) for number in re.findall(pattern, text)]


def sample(name):
    return np.genfromtxt(SAMPLES / name, delimiter=",", names=True, dtype=None)


def logistic(x, bottom, top, ec50, hill):
    return bottom + (top - bottom) * x**hill / (x**hill + ec50**hill)


def test_standard_curve(follow):
    rows = load_workbook(SAMPLES / "standards.xlsx").active.iter_rows(min_row=4, min_col=2, values_only=True)
    dose, density = np.array(list(rows), float).T
    theta = curve_fit(logistic, dose, density, [0, 3, 300, 1], sigma=density)[0]
    expected = [brentq(lambda x, y: logistic(x, *theta) - y, 1, 3000, args=y) for y in (0.25, 1.4)]
    assert numbers(r"(\S+) pg/mL", follow("standard curve")) == pytest.approx(expected, abs=0.051)


def test_thermistor(follow):
    if not shutil.which("cc"):
        pytest.skip("no C compiler is installed")

    def celsius(ohms, a, b, c):
        return 1 / (a * 1e-3 + b * 1e-4 * np.log(ohms) + c * 1e-7 * np.log(ohms) ** 3) - 273.15

    readings = sample("thermistor.csv")
    theta = curve_fit(celsius, readings["ohms"], readings["celsius"], [1, 2, 1])[0]
    assert numbers(r"(\S+) C at", follow("thermistor")) == pytest.approx([celsius(1e4, *theta)], abs=6e-4)


def test_plate(follow):
    wells = sample("plate.csv")
    active = [wells[wells["compound"] == name] for name in ("A-101", "A-102", "A-103")]
    expected = [
        curve_fit(logistic, rows["dose"], rows["viability"], bounds=(0, 200), p0=[99, 4, 1, 1]) for rows in active
    ]
    assert numbers(r"IC50 (\d\S+)", follow("plate")) == pytest.approx([theta[2] for theta, _ in expected], rel=3e-3)


def test_surface(follow, tmp_path):
    def terms(a, b):
        return np.column_stack([np.ones_like(a), a, b, a * a, a * b, b * b])

    runs = sample("reactor.csv")
    celsius, minutes = np.mgrid[150:191, 20:41].reshape(2, -1)
    predicted = (
        sm.OLS(runs["yield"], terms(runs["celsius"], runs["minutes"])).fit().get_prediction(terms(celsius, minutes))
    )
    best = predicted.predicted_mean.argmax()
    expected = [celsius[best], minutes[best], predicted.predicted_mean[best], *predicted.conf_int()[best]]
    assert numbers(r"[\d.]+", follow("surface")) == pytest.approx(expected, abs=0.0051)
    assert (tmp_path / "surface.png").read_bytes().startswith(b"\x89PNG")


def test_another_service(follow):
    slope, intercept = np.polyfit(range(7), [61.2, 62.9, 63.8, 65.6, 66.7, 68.4, 69.5], 1)
    assert f"full on {date(2025, 3, 1) + timedelta((100 - intercept) / slope)}," in follow("another service")
