class BenchmarkError(Exception):
    """The benchmark cannot go on, for a reason that one sentence explains."""
