"""Turns a dump of an Open Cluster Management hub into Placements, Members, grants and slices.

A migration moves no workload: OCM's decisions become our slices, and our engine is run on the result to prove it.
Whatever is not carried over as it was gets a note that names its object and field.
"""
