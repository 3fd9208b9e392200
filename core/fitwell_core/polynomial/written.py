"""A fitted polynomial as an expression, to be printed."""

from collections.abc import Callable
from functools import reduce

from fitwell_core.arrays import Floats
from fitwell_core.formula.tree import Binary, Expr, Input, Number
from fitwell_core.polynomial.terms import Terms


def raw_form(terms: Terms, coefficients: Floats) -> Expr:
    return _sum(terms, coefficients, lambda i, power: _raised(Input(terms.inputs[i]), power))


def centred_form(terms: Terms, coefficients: Floats, centre: Floats, half_width: Floats, reach: Floats) -> Expr:
    """In powers of the shifted and scaled inputs that the basis is built on."""

    def factors(i: int, power: int) -> list[Expr]:
        x, (used, can_centre) = Input(terms.inputs[i]), terms.powers[i]
        plain = used[0] if can_centre else power
        shifted = Binary("-" if centre[i] >= 0 else "+", x, Number(abs(float(centre[i]))))
        return [
            *_raised(Binary("/", x, Number(float(reach[i]))), plain),
            *_raised(Binary("/", shifted, Number(float(half_width[i]))), power - plain),
        ]

    return _sum(terms, coefficients, factors)


def _sum(terms: Terms, coefficients: Floats, factors: Callable[[int, int], list[Expr]]) -> Expr:
    products = []
    for term, coefficient in zip(terms.terms, coefficients.tolist(), strict=True):
        product: Expr = Number(coefficient)
        for i, power in term:
            for factor in factors(i, power):
                product = Binary("*", product, factor)
        products.append(product)
    return reduce(lambda left, right: Binary("+", left, right), products)


def _raised(base: Expr, power: int) -> list[Expr]:
    return [] if power == 0 else [base if power == 1 else Binary("^", base, Number(float(power)))]
