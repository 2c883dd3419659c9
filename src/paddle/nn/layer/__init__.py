"""The layers, by subject."""
