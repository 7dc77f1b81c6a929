"""Every action, one to a file. A file's name is the action's, with hyphens for underscores."""
