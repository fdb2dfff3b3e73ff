"""One solver for each algorithm. They see passes, never a method or a device."""
