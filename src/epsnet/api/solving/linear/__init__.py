"""The steps from a nonlinear program to a linear relaxation of it."""
