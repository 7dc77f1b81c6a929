"""Refloat's archive beside Argo's: `python -m benchmarks.archive`, from the checkout, as root.

Set-up. One PostgreSQL server (shared_buffers=1GB, fsync on) holds Argo's tables, as a 4.1.2 controller makes them, and
one of Refloat's two databases; the other is SQLite. `argo server` and `refloat serve` share an API server that has no
live workflows. Everything runs in a network namespace that has only loopback.

Data. runs.json holds two runs of a 12-node DAG, one that succeeded and one that failed, as a real 4.1.2 controller
archived them. Each row is one of them with its own name, UID, node IDs and times. There are ten name families, 10%
have failed, and each has five labels. One run in ten has a sixth that is unique to it. One more family, and one label
value, exist only among the oldest 5%.

Import and disk. `refloat archive import` reads Argo's table. Its time is the whole process's, start-up included, and
its memory the peak resident size. Disk is every table and index on each side.

Side by side. Both APIs are asked for the same 50 runs, Argo's as its UI asks, and must answer with the same UIDs. A
figure is the median of serial requests after one that is not counted. A deep page is half-way down the list: an offset
for Argo, a cursor for Refloat.

The large list. Refloat's list tables are then grown by SQL, with copies that have new UIDs, names, times and unique
labels. Bodies are not copied, since no list reads them. A figure is the 95th percentile of serial requests after one
that is not counted, so the caches are warm.
"""
