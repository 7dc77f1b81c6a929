class RefloatError(Exception):
    """A failure that a person can act on. Its message is one sentence: the cause, then the next step."""
