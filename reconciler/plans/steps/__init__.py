"""Acting on one step of a run that goes on."""
