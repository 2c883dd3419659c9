"""The parts of data loading."""
