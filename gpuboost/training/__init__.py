"""Parameters, the round loop and the grower."""
