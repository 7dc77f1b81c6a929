"""How much a client may send. Each is enforced before sign-in is checked, and before anything is parsed."""

import json

MIB = 1024 * 1024
LARGEST_BODY = MIB
LARGEST_DUMP = 20 * MIB
LARGEST_SOCKET_MESSAGE = MIB
TAKE_DUMPS = ("/inspect/", "/api/v1/diagnoses")


def too_large(limit: int) -> bytes:
    step = "run `refloat diagnose` on it instead" if limit == LARGEST_DUMP else "send less at a time"
    message = f"This is over the limit of {limit // MIB} MiB; {step}."
    return json.dumps({"error": {"status": 413, "message": message}}).encode()
