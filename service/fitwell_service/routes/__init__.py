"""The HTTP routes. Each reads its parameters, and hands the rest to a job or to the store."""
