"""Settings, and the format of the log."""

from reconciler.conf.database_urls import POSTGRESQL, DatabaseAddress
from reconciler.conf.extras import require
from reconciler.conf.parsers import MOST_LOG_LINES, NamedCluster, subjects, words
from reconciler.conf.settings import Retention, Settings, load_settings

__all__ = [
    "MOST_LOG_LINES",
    "POSTGRESQL",
    "DatabaseAddress",
    "NamedCluster",
    "Retention",
    "Settings",
    "load_settings",
    "require",
    "subjects",
    "words",
]
