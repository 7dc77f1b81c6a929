"""The reason that a person gives for the audit log."""

from reconciler import RefloatError
from reconciler.models import MAX_REASON_LENGTH
from reconciler.utils import storable


def clean_reason(reason: str) -> str:
    if len(reason) > MAX_REASON_LENGTH:
        raise RefloatError(f"The reason is longer than {MAX_REASON_LENGTH:,} characters; shorten it.")
    return storable(reason.strip(), MAX_REASON_LENGTH)
