"""Formulas as C for a microcontroller: the options, the files and the result."""
