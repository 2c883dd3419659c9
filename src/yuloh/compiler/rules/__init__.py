"""How each primitive is lowered to expressions, views and calls. `cpu` holds what only the CPU does."""
