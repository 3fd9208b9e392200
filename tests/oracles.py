"""Least squares in 120 digits."""

import mpmath
import numpy as np


@mpmath.workdps(120)
def exact_coefficients(inputs, exponents, y, weights=None):
    """The least-norm least-squares coefficients of raw powers: the limit of a vanishing ridge."""
    roots = [mpmath.sqrt(float(w)) for w in (np.ones(len(y)) if weights is None else weights)]
    design = mpmath.matrix(
        [
            [
                root * mpmath.fprod(mpmath.mpf(float(x)) ** int(e) for x, e in zip(row, term, strict=True))
                for term in exponents
            ]
            for row, root in zip(np.transpose(inputs), roots, strict=True)
        ]
    )
    target = mpmath.matrix([root * float(value) for root, value in zip(roots, y, strict=True)])
    with mpmath.workdps(400):
        ridge = mpmath.eye(len(exponents)) * mpmath.mpf(10) ** -200
        return np.array([float(v) for v in mpmath.lu_solve(design.T * design + ridge, design.T * target)])
