import sys

from sqlite_tidy.cli import main

sys.exit(main())
