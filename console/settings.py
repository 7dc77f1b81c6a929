"""Django's settings. Users set REFLOAT_* variables instead; see `reconciler.conf.settings`."""

import secrets
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

from console.server import limits
from reconciler.conf import load_settings, log_format
from reconciler.db.setup import database_settings

REFLOAT = _refloat = load_settings()
_public = urlsplit(_refloat.public_url)
_package = Path(__file__).parent
# A wheel carries templates and static files inside the package; a checkout has them at its top.
_assets = _package if (_package / "templates").is_dir() else _package.parent

SECRET_KEY = secrets.token_urlsafe(48)  # until `open_database` reads the stored one
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *_refloat.allowed_hosts, *filter(None, [_public.hostname])]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "reconciler",
    "console",
    "console.access",
]
MIDDLEWARE = [
    "console.middleware.health_check",
    "django.middleware.gzip.GZipMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "console.middleware.common_answers",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "console.access.middleware.Gate",
]
ROOT_URLCONF = "console.urls"
ASGI_APPLICATION = "console.asgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "OPTIONS": {
            "context_processors": ["django.template.context_processors.request", "console.pages.chrome.context"],
            "builtins": ["console.templatetags.filters", "console.templatetags.links"],
        },
    }
]
DATA_UPLOAD_MAX_MEMORY_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = limits.LARGEST_DUMP

STATIC_URL = "static/"
# As an installed app, django-ninja would be imported by every command, which takes a quarter of their start.
_ninja = Path(str(cast(ModuleSpec, find_spec("ninja")).origin)).parent
STATICFILES_DIRS = [_assets / "static", _ninja / "static"]

DATABASES = {"default": database_settings(_refloat)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "access.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
SESSION_COOKIE_NAME = _refloat.session_cookie_name
CSRF_FAILURE_VIEW = "console.pages.errors.csrf_failure"

FORCE_SCRIPT_NAME = _refloat.sub_path or None
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{_refloat.sub_path}/"
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if _refloat.public_url else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _public.scheme == "https"
SECURE_SSL_HOST = _public.netloc or None
SECURE_HSTS_SECONDS = 365 * 86400
# Under a sub-path the host is shared, and its subdomains are not ours to decide for.
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = not _refloat.sub_path
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"] if _refloat.sub_path else []

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

for _each in (_refloat, *map(_refloat.of_cluster, _refloat.of_clusters)):
    log_format.mask(*(address.password for address in (_each.database_url, _each.argo_database_url) if address))
log_format.mask(_refloat.oidc_client_secret, urlsplit(_refloat.redis_url).password or "")
LOGGING_CONFIG = "reconciler.conf.log_format.configure"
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
        "channels_redis": {"level": "CRITICAL"},  # a traceback each second of an outage, which Refloat reports once
        "psycopg.pool": {"level": "ERROR"},
    },
}
