"""Blocks of several layers, made from zigzag squares."""
