"""Refloat left to itself, and killed again and again: `python -m benchmarks.soak`, from the checkout.

It needs etcd, kube-apiserver and kube-controller-manager on PATH, and Argo's controllers in REFLOAT_TEST_CONTROLLERS.
Exit status: 0 every check held, 1 one did not, 2 it could not run.

Workflows. Real controllers are driven into 30 stuck runs, of which 4 need a person's confirmation. 300 healthy runs of
two steps are then submitted to the same controllers, a few at a time, while Refloat works. The kubelet is scripted.

Refloat. Two loops of `reconcile --apply` and one `serve --apply` share a data folder and a service account. For the
first 150 seconds each process is killed with SIGKILL and started again. The seed decides how long each lives, and
whether a proxy kills it earlier: as one of its writes is held back, or as one is let through. The seed does not fix how
processes interleave. The policy shortens only grace, back-off and cool-down. The breaker stays on with its own
thresholds, so repairs that were cut short can open it, and a trial must then close it.

Checks. Writes are taken from the API server's audit log, by Refloat's identity, and endings from the cluster. Refloat's
database is read only to see that it has each of those writes. Last, three wrong writes are made with that identity, and
the checks must find them.
"""
