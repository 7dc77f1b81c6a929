"""What the tests stand on: recordings, a real API server, a faulty network and real Argo controllers."""

from tests.support.waiting import until

__all__ = ["until"]
