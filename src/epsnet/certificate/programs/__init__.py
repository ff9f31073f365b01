"""Programs for small processors: table look-ups and sums, and exactly what they compute."""
