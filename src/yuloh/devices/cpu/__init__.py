"""The host processor: what it is, its memory and its threads."""
