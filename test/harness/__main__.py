"""`python -m harness RMW COMMAND...` runs a command on a middleware, in isolation."""

import os
import sys

from .isolation import isolate
from .rmw import launcher

isolate()
try:
    command = [*launcher(sys.argv[1]), *sys.argv[2:]]
except LookupError as error:
    sys.exit(str(error))
os.execvp(command[0], command)
