"""Import this before any peer."""

import os

os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")
