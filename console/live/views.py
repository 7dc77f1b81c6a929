from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET


@require_GET
def socket_only(request: HttpRequest) -> HttpResponse:
    """It gives the socket a URL to reverse, and tells a tab whose socket was refused whether it is still signed in."""
    return HttpResponse(status=204)
