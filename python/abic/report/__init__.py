"""Draws the page of `abic report`. It computes no result: every number is in the results file."""
