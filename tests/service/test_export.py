import numpy as np
import pytest
from numpy.testing import assert_allclose

from exported import RUNNABLE, run_exported

STEPS = np.arange(30.0)
NOISE = np.random.default_rng(0).normal(0, 0.01, 30)
DOSES = np.r_[0, np.geomspace(0.01, 100, 29)]
SCATTERED = np.random.default_rng(1).uniform(1, 3, (3, 30))

FITS = {
    "timestamps": ({"x": 1.76e9 + 3600 * STEPS}, 3 + np.sin(STEPS / 9), {"kind": "polynomial", "degree": 5}),
    "whole numbers": ({"x": STEPS}, 1 + STEPS / (4 + STEPS), {"kind": "formula", "formula": "a + b*x/(k + x)"}),
    "zero dose": ({"Conc (µg/mL)": DOSES}, 1 + 4 * DOSES / (2 + DOSES), {"kind": "preset", "name": "logistic4"}),
    "awkward names": (
        dict(zip(["lambda", 'a "b" */\n', "double"], SCATTERED, strict=True)),
        SCATTERED.prod(0),
        {"kind": "polynomial", "degree": 2},
    ),
    "fixed parameter": (
        {"T": SCATTERED[0], "x`y": SCATTERED[1]},
        2 * SCATTERED[0] ** 1.5 / SCATTERED[1],
        {"kind": "formula", "formula": "a*T^b*`x``y`^c", "parameters": {"c": {"fixed": -1}}},
    ),
}


def post(client, route, **body):
    response = client.post(f"/v1/{route}", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def fit(client, columns, y, model):
    return post(client, "fit", data=columns | {"OD 450": (y + NOISE).tolist()}, response="OD 450", model=model)


@pytest.mark.parametrize("language", RUNNABLE)
@pytest.mark.parametrize("case", FITS)
def test_exported_code_agrees_with_predict(client, case, language):
    arrays, y, model = FITS[case]
    columns = {name: values.tolist() for name, values in arrays.items()}
    answer = fit(client, columns, y, model)
    exported = post(client, "export", curve=answer["curve"], language=language, function_name="od450")
    points = np.transpose([columns[name] for name in answer["inputs"]])
    found = run_exported(language, exported["code"], exported["arguments"], points, "od450")
    assert_allclose(found, post(client, "predict", curve=answer["curve"], at=columns)["value"], 1e-10)


@pytest.mark.parametrize("language", RUNNABLE)
def test_a_date_is_days_since_its_origin(client, language):
    columns = {"when": [f"2024-03-{day:02}T06:00:00Z" for day in range(1, 31)]}
    curve = fit(client, columns, 1 + np.exp(-STEPS / 7), {"kind": "preset", "name": "exponential_decay"})["curve"]
    exported = post(client, "export", curve=curve, language=language)
    assert exported["arguments"] == ["when_days"]
    assert "days since 2024-03-01T06:00:00" in exported["code"]
    found = run_exported(language, exported["code"], exported["arguments"], STEPS[:, None])
    assert_allclose(found, post(client, "predict", curve=curve, at=columns)["value"], 1e-10)


def test_a_function_name_cannot_carry_code(client):
    curve = fit(client, {"x": STEPS.tolist()}, STEPS, {"kind": "polynomial", "degree": 1})["curve"]
    response = client.post("/v1/export", json={"curve": curve, "language": "c", "function_name": "f(){} double g"})
    assert response.status_code == 422
    assert response.json()["errors"][0]["pointer"] == "/function_name"
