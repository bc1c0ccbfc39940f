"""Losses and metrics by name, and starting scores."""
