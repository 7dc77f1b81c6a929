from reconciler import RefloatError

EXPORT_AGAIN = "export it again with `kubectl get workflows,pods -o json`"


class DumpError(RefloatError):
    """Input that cannot be read as Kubernetes objects."""


class NotADumpError(DumpError):
    """Input with no trace of a Kubernetes object, as opposed to a damaged dump."""


class Fault(Exception):
    """A DumpError in the making, raised by code that knows neither the source nor where in it a piece began."""

    def __init__(self, cause: str, next_step: str = EXPORT_AGAIN, *, lines_in: int = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.next_step = next_step
        self.lines_in = lines_in
