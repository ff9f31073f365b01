"""The verbs that hand a model to a mixed-integer solver."""
