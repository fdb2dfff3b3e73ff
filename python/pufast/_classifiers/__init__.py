"""The PU classifiers, a file each."""
