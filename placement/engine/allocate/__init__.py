"""Picks clusters from those that pass the filters, and shares replicas among them."""
