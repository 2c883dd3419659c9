"""Plans and runs graphs."""
