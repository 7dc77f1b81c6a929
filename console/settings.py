"""Django's settings. Users set REFLOAT_* variables instead; see `reconciler.config`."""

import hashlib
import secrets
from pathlib import Path
from typing import Any

from reconciler import log_format
from reconciler.config import load_settings
from reconciler.database import DATABASE_FILE, SECRET_KEY_FILE

_refloat = load_settings()
_package = Path(__file__).parent
# A wheel carries templates and static files inside the package; a checkout has them at its top.
_assets = _package if (_package / "templates").is_dir() else _package.parent
_key_file = _refloat.home / SECRET_KEY_FILE

SECRET_KEY = _key_file.read_text().strip() if _key_file.is_file() else secrets.token_urlsafe(48)
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *_refloat.allowed_hosts]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "reconciler",
    "console.access",
]
MIDDLEWARE = [
    "console.access.middleware.health_check",
    "django.middleware.gzip.GZipMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "console.access.middleware.content_security_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "console.access.middleware.SignInRequired",
]
ROOT_URLCONF = "console.urls"
ASGI_APPLICATION = "console.asgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "OPTIONS": {
            "context_processors": ["django.template.context_processors.request", "console.pages.chrome.context"],
            "builtins": ["console.pages.filters", "console.pages.links"],
        },
    }
]
LARGEST_DUMP = 20 * 1024 * 1024
# Up to this size a request stays in memory, so a pasted dump never touches the disk.
DATA_UPLOAD_MAX_MEMORY_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = LARGEST_DUMP

STATIC_URL = "static/"
STATICFILES_DIRS = [_assets / "static"]

DATABASES: dict[str, dict[str, Any]] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": _refloat.home / DATABASE_FILE,
        "CONN_MAX_AGE": 600,  # a new connection reads the planner's statistics again
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # Large pages waste less beside each run's body. What is erased is overwritten.
            "init_command": "PRAGMA page_size=16384; PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
        },
    }
}
# Every query is small and has an index. By its defaults PostgreSQL would scan, compile or start workers for some.
_PLANNER = "-c random_page_cost=1.1 -c jit=off -c max_parallel_workers_per_gather=0"
if _address := _refloat.database_url:
    DATABASES["default"] = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _address.database,
        "HOST": _address.host,
        "PORT": _address.port,
        "USER": _address.user,
        "PASSWORD": _address.password,
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {
            "connect_timeout": 10,
            "options": _PLANNER,
            **dict(_address.options),
            "pool": {"min_size": 1, "max_size": 60},
        },
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "access.User"
LOGIN_URL = "sign-in"
# Browsers share cookies between ports, so two consoles on one machine would sign each other out.
SESSION_COOKIE_NAME = f"refloat-{hashlib.sha256(str(_refloat.home).encode()).hexdigest()[:8]}"
CSRF_FAILURE_VIEW = "console.pages.errors.csrf_failure"

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

log_format.conceal(*(each.password for each in (_refloat.database_url, _refloat.argo_database_url) if each))
LOGGING_CONFIG = "reconciler.log_format.configure"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": log_format.PlainFormatter}, "json": {"()": log_format.JsonFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _refloat.log_format}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "reconciler": {"level": "INFO"},
        "django": {"level": "ERROR"},
        "urllib3": {"level": "ERROR"},
    },
}
