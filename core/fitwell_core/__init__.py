"""The mathematics of fitwell: arrays in, arrays out."""
