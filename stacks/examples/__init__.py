"""Stacks to copy from. The tests synthesize, validate and scan each."""
