import sys

from promptdiff.cli.main import main

sys.exit(main())
