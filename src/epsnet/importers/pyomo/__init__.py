"""Reading a Pyomo model as exact formulas. Importing these files loads Pyomo."""
