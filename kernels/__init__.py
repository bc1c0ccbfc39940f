"""Compiled code for both devices. It knows arrays and scalars, never estimators."""
