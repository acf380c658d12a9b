"""Which clusters may join a decision, and which may stay in it."""
