"""Building a plan as a program of tables, in integers or in floats."""
