"""Small helpers that know nothing of PU learning."""
