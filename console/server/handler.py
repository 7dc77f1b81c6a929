"""Django's ASGI handler, with each request in one of a pool of lasting threads.

Django's own gives every request a new thread, and so a new database connection with cold caches, and crosses between
that thread and the event loop for each middleware.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from django.core.handlers.asgi import ASGIHandler
from django.db import close_old_connections
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.urls import set_script_prefix

requests = ThreadPoolExecutor(48, "request")  # so many, since a request may wait for a slow cluster


class PooledHandler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await asyncio.wrap_future(requests.submit(copy_context().run, self._respond, request))

    def _respond(self, request: HttpRequest) -> HttpResponseBase:
        set_script_prefix(request.META["SCRIPT_NAME"])  # Django keeps it by thread
        try:
            return self.get_response(request)
        finally:
            close_old_connections()
