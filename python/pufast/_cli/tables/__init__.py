"""Tables as people save them: a `Source` of raw cells, the columns read from it, and writers."""
