"""Everything around the mathematics: HTTP, files, storage and the command line."""
