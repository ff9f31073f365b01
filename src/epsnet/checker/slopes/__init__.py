"""Checking claims about the derivatives of a composed network."""
