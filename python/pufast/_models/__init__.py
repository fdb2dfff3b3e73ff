"""What a method fits: linear scores, kernel features, or an outside classifier."""
