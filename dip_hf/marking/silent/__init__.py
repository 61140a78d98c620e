"""Silent marks: keyed coins decide which rows of a pool are withheld, or get their other label."""
