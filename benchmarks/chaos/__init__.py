"""Seeded workflows, each hit by a fault, with Argo's controller as the judge: `python -m benchmarks.chaos`.

It needs etcd and kube-apiserver on PATH, and the controllers 3.5.10 and 4.1.2 in REFLOAT_TEST_CONTROLLERS. `--node`
runs real containers, and also needs root, the executors, and what `make chaos` puts on PATH.
Exit status: 0 every check held, 1 one did not, 2 it could not run.

Time. Refloat keeps its default grace periods, and sees the cluster through a proxy that makes time pass ten times as
fast. Argo's own timers are a tenth of their defaults. Its resync cannot be set, so one is made by touching each run.

First Refloat only watches, while each run gets its fault and then as long as Argo needs. A run is sound once it is
completed, with no open node and no container running. Then the first remedy of every finding is applied: the safe ones
by `reconcile --apply`, the others by `repair --yes`, until nothing moves.

Some runs get one of Refloat's own actions in place of a fault: a step is restarted, skipped, failed, approved, rejected
or given the right image, or the run is retried with changes. Half of those that take several writes are killed between
two, and then seen through by another command, or else found as orphaned.

False alarm   an incident went away unaided, or Refloat wrote to a run that had none. A stop that Argo ignored for
              longer than the grace period, while the run queued for a lock, is no false alarm
Miss          a run that is not sound had no named finding, or its first remedies did not make it sound
Broken word   a preview said that something would or would not happen, and the cluster shows otherwise
Harm          a safe repair left a step's outcome at odds with its containers' exit codes, or ran a step twice
Harm by a move  the run was left suspended; a step ran twice at once, or again unasked, or was killed; or an action
              that is said to have worked did not do what was asked

The seed fixes the workflows and the faults, but not how processes interleave.
"""
