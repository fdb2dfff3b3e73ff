"""The kernels in plain NumPy, short enough to check by eye. The tests compare with them."""
