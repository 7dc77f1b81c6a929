"""Changes to a run's parameters and templates, for a retry, a resubmission or the restart of a step."""
