"""Many labels over one table."""
