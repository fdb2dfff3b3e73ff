"""Tables as people save them: their raw cells, the columns read from those, and writers."""
