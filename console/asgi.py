from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

from console.assets import serving_assets
from console.live.consumer import LiveConsumer

application = ProtocolTypeRouter(
    {"http": serving_assets(get_asgi_application()), "websocket": AuthMiddlewareStack(LiveConsumer.as_asgi())}
)
