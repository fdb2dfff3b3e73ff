import sys

from pufast._cli import main

if __name__ == "__main__":
    sys.exit(main())
