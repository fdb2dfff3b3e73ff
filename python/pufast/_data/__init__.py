"""Checking and encoding of tables, labels and arguments; folds and ranks."""
