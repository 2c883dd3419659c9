"""Gives large eager ops generated kernels. Importing this module turns that on."""
