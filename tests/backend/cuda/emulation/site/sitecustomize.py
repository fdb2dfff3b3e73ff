"""Makes the emulated module the one that ``import pufast._cuda`` finds."""

import importlib.util
import os
import sys


class Finder:
    def find_spec(self, name, *others):
        if name != "pufast._cuda":
            return None
        return importlib.util.spec_from_file_location(name, os.environ["PUFAST_EMULATED_MODULE"])


sys.meta_path.insert(0, Finder())
