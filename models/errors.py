"""The error that every layer raises for a problem that a person can fix."""


class BeamchatError(Exception):
    """Its message names the cause and is fit to show without a traceback."""
