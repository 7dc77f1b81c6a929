"""Refloat beside Argo Server on a large fleet: `python -m benchmarks.fleet`.

Data. One real API server for each size. Every workflow has 12 nodes and keeps its 11 pods; 20% are running, with
their task results, 10% have failed, and 1% are stuck. The finished ones ended a day ago.
Objects are written straight into etcd, also when they change,
since two cores could not take them through the API at this rate. The API server serves and watches them as usual.

Diagnose. Whole processes, in turn with the bare transfer, which pages through the same lists and discards them.

Cron. Whole processes of `reconcile` on a stored mirror, at the largest size: the median of three, against one that is
made to read every pod. Their output must be the same.

Pages. Serial requests on one connection after a warm-up, signed in. Argo's list is the request that its UI makes.

Keeping up. Running workflows change, ten times a second in equal lots. The lag is from etcd's answer until Refloat's
API shows the last of a lot.

Tabs. One is Chromium on the list, timed until its document holds the change. The others speak the socket's protocol:
two fifths on the list, two fifths on the pages of ten runs, and the rest, untimed, on triage. Each change touches those
ten runs, so that every timed tab must be told.

Idle. With no tab open, from 40 s after the last change. Requests are counted from the API server's audit log.

Churn. Runs start, finish, and push the oldest out of the cluster, each with its pods. Memory is read every 10 s, and
the last tenth of the readings is compared with the second tenth.
"""
