from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console.middleware import POLICY


@login_not_required
@require_GET
def page(request: HttpRequest) -> HttpResponse:
    """Swagger UI, from the copy that django-ninja ships. Its icons are data: addresses."""
    response = render(request, "api_docs.html")
    response["Content-Security-Policy"] = POLICY.replace("img-src 'self'", "img-src 'self' data:")
    return response
