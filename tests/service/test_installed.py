"""One request for each part that an installation could lack. CI also runs this on a wheel, outside the checkout."""

import json

import pytest

from traffic import LINE


@pytest.mark.parametrize("path", ["/", "/docs", "/openapi.json", "/v1/presets", "/metrics"])
def test_a_page_is_served(client, path):
    assert client.get(path).status_code == 200


def test_an_upload_is_fitted_to_a_formula_and_saved(client):
    request = json.dumps({"model": {"kind": "formula", "formula": "a*x^b"}})
    upload = {"data": ("data.csv", "x,y\n1,2.1\n2,7.9\n3,18.2\n4,31.8\n")}
    assert client.put("/v1/fits/installed", data={"request": request}, files=upload).status_code == 201


def test_a_plot_is_drawn(client):
    assert client.post("/v1/plot?format=png", json=LINE).content.startswith(b"\x89PNG")
