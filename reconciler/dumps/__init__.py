"""Turns the files and pasted text that people have into Kubernetes objects."""

from reconciler.dumps.errors import DumpError
from reconciler.dumps.paths import read_paths
from reconciler.dumps.reader import Dump, read_bytes

__all__ = ["Dump", "DumpError", "read_bytes", "read_paths"]
