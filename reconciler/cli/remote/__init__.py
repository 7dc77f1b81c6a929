"""What the on-call commands do when they work through a console."""
