"""Starting values, from nothing but a formula's tree and the data."""
