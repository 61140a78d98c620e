"""Small models that stand in for a buyer's. They need the `train` extra."""
