"""The Levenberg-Marquardt iteration, which the nonlinear solver and the search for starts share."""
