"""The pages that say what needs a person."""
