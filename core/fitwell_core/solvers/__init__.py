"""The solvers, each of which turns rows, a model and options into a `Solution`, and their parts."""
