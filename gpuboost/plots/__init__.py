"""Pictures of a model, with Matplotlib."""
