"""Paddle's files and ONNX, to and from graphs and arrays. Legacy op names exist only here."""
