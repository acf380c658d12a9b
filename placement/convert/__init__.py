"""Turns the objects of other schedulers into ours. It reads files and serves nothing."""
