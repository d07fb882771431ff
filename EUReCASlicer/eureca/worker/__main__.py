"""`python -m eureca.worker FOLDER`"""

import sys
from pathlib import Path

from eureca.worker.server import serve

serve(Path(sys.argv[1]))
