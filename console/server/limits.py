"""How much a client may send. Each is enforced before sign-in is checked, and before anything is parsed."""

import json

MIB = 1024 * 1024
LARGEST_HEADERS = 16 * 1024
LARGEST_BODY = MIB
LARGEST_DUMP = 20 * MIB
LARGEST_SOCKET_MESSAGE = MIB
TAKE_DUMPS = ("/inspect/", "/api/v1/diagnoses")


def too_large(limit: int) -> bytes:
    step = "run `refloat diagnose` on it instead" if limit == LARGEST_DUMP else "send less at a time"
    return _error(413, f"This is over the limit of {limit // MIB} MiB; {step}.")


def headers_too_large() -> bytes:
    message = f"The request's headers are over the limit of {LARGEST_HEADERS // 1024} KiB; clear this site's cookies."
    return _error(431, message)


def _error(status: int, message: str) -> bytes:
    return json.dumps({"error": {"status": status, "message": message}}).encode()
