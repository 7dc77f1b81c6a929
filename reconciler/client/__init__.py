"""Calling a console's API, for the commands that are given --server."""
