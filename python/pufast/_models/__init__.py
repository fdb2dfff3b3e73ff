"""What a method fits: linear or kernel scores, boosted trees, or an outside classifier."""
