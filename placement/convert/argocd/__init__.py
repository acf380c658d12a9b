"""Turns the `clusters` generators of ApplicationSets into Placements and plugin generators.

An Application is a function of its template and its parameters. The template is left alone, so the same Applications
result if the same clusters give the same parameters, and that is what is proved.
"""
