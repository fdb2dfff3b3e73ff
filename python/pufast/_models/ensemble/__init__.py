"""The PU forest, and the ensemble that stacks forests with smooth models."""
