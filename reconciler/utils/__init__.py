"""Small helpers that know nothing of Argo."""

from reconciler.utils.cycles import cycles_in
from reconciler.utils.durations import format_duration, given_duration, parse_duration
from reconciler.utils.memory import return_freed_memory
from reconciler.utils.names import is_namespace, is_object_name
from reconciler.utils.phrases import count, listed, quoted, shortened, storable
from reconciler.utils.selectors import SelectorError, Term, parse_selector

__all__ = [
    "SelectorError",
    "Term",
    "count",
    "cycles_in",
    "format_duration",
    "given_duration",
    "is_namespace",
    "is_object_name",
    "listed",
    "parse_duration",
    "parse_selector",
    "quoted",
    "return_freed_memory",
    "shortened",
    "storable",
]
