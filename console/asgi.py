from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter

from console.assets import serving_assets
from console.handler import PooledHandler
from console.live.consumer import LiveConsumer

application = ProtocolTypeRouter(
    {"http": serving_assets(PooledHandler()), "websocket": AuthMiddlewareStack(LiveConsumer.as_asgi())}
)
