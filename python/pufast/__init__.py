"""Fast positive-unlabeled learning."""
