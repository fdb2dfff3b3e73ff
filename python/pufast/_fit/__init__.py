"""One fit's checked data and options."""
