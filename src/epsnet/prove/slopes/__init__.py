"""Proofs about the derivatives of a composed network."""
