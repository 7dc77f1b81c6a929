"""Libraries that only some installations need."""

import importlib
from types import ModuleType

from reconciler import RefloatError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise RefloatError(
            f"{purpose} needs the `{extra}` extra; install Refloat again with it, as in `pip install '.[{extra}]'`."
        ) from None
