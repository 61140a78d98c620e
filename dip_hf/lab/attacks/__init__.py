"""One module for each attack. Each takes a `Theft`, and gives the one that follows."""
