from reconciler import RefloatError


class ClusterError(RefloatError):
    pass


class TransientError(ClusterError):
    """Asking again may well work, so it says nothing about what exists or is allowed."""


class UnreachableError(TransientError):
    """No usable answer came. If the request was a write, it may or may not have been applied."""


class BrokenWatchError(UnreachableError):
    """A watch or a log that was open was cut, or fell silent."""


class ForbiddenError(ClusterError):
    pass


class NotFoundError(ClusterError):
    def __init__(self, message: str, names_an_object: bool = False) -> None:
        super().__init__(message)
        self.names_an_object = names_an_object  # otherwise the whole kind is missing, or a proxy answered


class ConflictError(ClusterError):
    """The object is no longer as it was read."""


class ExpiredError(TransientError):
    """The server no longer has the history that a watch or a paged list started from."""


class GoneError(RefloatError):
    """The run is not in the cluster."""
