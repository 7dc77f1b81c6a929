"""Refloat's console beside Argo's UI: `python -m benchmarks.console`, from the checkout.

Set-up. A real API server holds the data, which `refloat serve` and `argo server` (with no archive) both read. There
is no controller and there are no pods. Everything runs in a network namespace that has only loopback.

Times. Each load has a new browser context, so its cache is empty; Refloat's has the sign-in cookie, and Argo's has
the faster renderer switched on. The sides take turns, after one load each that is not counted. The page's own clock
runs from the start of navigation, or from the click that opens a fan-out, until the main thread has finished the
first frame in which the elements exist, whether or not the page's scripts have all run. A figure is the median.

Caches. Both servers are running and have read the cluster. A node changes before every load of a graph, so Refloat
parses and draws the run afresh each time; it reuses only the boxes' positions, which it caches by shape. Opening a
fan-out follows such a load: the run is parsed by then, but the opened drawing is not made.

Bytes. All that the browser receives, as the DevTools protocol reports it: HTTP as encoded, with headers, and
websocket frames. A first visit is the list, until the network is quiet. A change is one running step that succeeds;
any request that the page makes because of it counts, and so does a heartbeat that falls in that time.
"""
