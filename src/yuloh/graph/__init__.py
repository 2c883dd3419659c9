"""The SSA graph, how it is recorded and replayed, and the rewrites on it."""
