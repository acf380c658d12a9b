"""One module a command, each with a function of its own name. What they share is in the package above."""
