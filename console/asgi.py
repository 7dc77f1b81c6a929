from channels.routing import ProtocolTypeRouter

from console.assets import serving_assets
from console.gateway import gateway
from console.handler import PooledHandler
from console.live.consumer import LiveConsumer

application = gateway(
    ProtocolTypeRouter({"http": serving_assets(PooledHandler()), "websocket": LiveConsumer.as_asgi()})
)
