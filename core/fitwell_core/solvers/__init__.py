"""One solver a file. Each takes rows, a model and options, and returns a `Solution`."""
