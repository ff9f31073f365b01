"""A ReLU network as the rows of a mixed-integer linear program. All of it is trusted."""
