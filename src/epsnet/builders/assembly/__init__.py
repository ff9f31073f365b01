"""Putting blocks together as one network, in which they share what units they can."""
