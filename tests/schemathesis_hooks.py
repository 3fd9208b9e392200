"""Made-up names never match a column, and made-up text is never a curve. These hooks mend most requests just enough
for their other made-up values to reach the mathematics."""

import json
import random
from pathlib import Path

import schemathesis

CURVES = [
    case["curve"] for case in json.loads(Path(__file__).with_name("formats").joinpath("curves-1.json").read_text())
]
X = [1, 2, 3, 4, 5, 6, 7, 8]
Y = [1.2, 3.1, 4.4, 5.0, 5.6, 5.7, 6.1, 6.0]
FORMULAS = ["a*x+b", "a*x/(k+x)", "a*exp(b*x)+c", "a*x^b", "a*b*x"]


@schemathesis.hook
def before_call(context, case, kwargs):
    body, chance = case.body, random.Random(repr(case.body))
    if not isinstance(body, dict) or case.media_type != "application/json" or chance.random() < 0.25:
        return
    numbers = [number for number in _leaves(body) if type(number) in (int, float)] or [1]

    def column(values):
        """Some cells become the request's own numbers, which are often extreme."""
        share = chance.choice([0, 0, 0.2, 1])
        return [chance.choice(numbers) if chance.random() < share else value for value in values]

    if "data" in body:
        body |= {"data": {"x": column(X), "y": column(Y), "w": column(X), "id": [0, 1] * 4}, "inputs": ["x"]}
        body.pop("file", None)
        if case.path != "/v1/expand":
            body["response"] = "y"
        if body.pop("sigma", None) is not None:
            body |= {"sigma": "w", "weights": None}
        elif body.get("weights") is not None:
            body["weights"] = chance.choice(["w", "1/y", "1/x^2"])
    for name, value in {"group_by": "id", "curve": chance.choice(CURVES), "at": {"x": column(X)}}.items():
        if body.get(name) is not None:
            body[name] = value
    if isinstance(body.get("grid"), dict):
        body["grid"] = _renamed(body["grid"], "x")
    for model in [body.get("model"), *(body["models"] if isinstance(body.get("models"), list) else [])]:
        if isinstance(model, dict):
            _mend_model(model, chance)


def _mend_model(model, chance):
    if model.get("kind") == "polynomial":
        model.pop("terms", None)
        model["degree"] = model.get("degree") or 2
    elif model.get("kind") == "formula":
        model |= {"formula": chance.choice(FORMULAS), "parameters": _renamed(model.get("parameters"), "a")}
    elif model.get("kind") == "preset":
        model |= {"name": "michaelis_menten", "parameters": {}}


def _renamed(members, name):
    """The first member, under a name that means something."""
    return dict(zip([name], members.values(), strict=False)) if isinstance(members, dict) else {}


def _leaves(value):
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield value
