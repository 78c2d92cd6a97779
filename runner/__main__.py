"""`python -m ginrl`."""

import sys

from ginrl.cli import main

sys.exit(main())
