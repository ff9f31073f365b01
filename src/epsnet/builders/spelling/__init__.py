"""Looking for an equal formula that takes fewer units. Every step is confirmed by the prover."""
