from channels.routing import ProtocolTypeRouter

from console.live.consumer import LiveConsumer
from console.server.assets import serving_assets
from console.server.gateway import gateway
from console.server.handler import PooledHandler

application = gateway(
    ProtocolTypeRouter({"http": serving_assets(PooledHandler()), "websocket": LiveConsumer.as_asgi()})
)
