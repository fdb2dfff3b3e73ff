"""The solvers of the density ratios, which work on kernel models and not on a row objective."""
