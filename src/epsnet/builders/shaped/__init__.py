"""Networks that are monotone, convex, on one side of the formula, or through given points."""
