class RefloatError(Exception):
    """A failure that a person can act on. Its message is one sentence: the cause, then the next step."""


class BusyError(RefloatError):
    """Someone else is doing the same, or has just done it."""
