"""A cluster to try Refloat on, made of recordings of real Argo controllers."""

from reconciler.demo.cluster import DemoCluster

__all__ = ["DemoCluster"]
