"""Run as `python -m beamchat.models.compiler FOLDER OUT`, so that Keras's memory leaves with the process."""

import sys
from pathlib import Path

from ..catalog import open_folder
from ..errors import BeamchatError
from ..processes import follow_parent

follow_parent()

from .compiling import compile_model  # noqa: E402  # Keras takes seconds to import, in which the parent may die

folder, out = map(Path, sys.argv[1:])
try:
    compile_model(open_folder(folder), out)
except (BeamchatError, OSError) as error:
    sys.exit(str(error))
