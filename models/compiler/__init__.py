"""Keras to LiteRT int8, one weight at a time.

TensorFlow's converter holds several float32 copies of a network, and fills open axes with shape operations that
LiteRT's fast kernels do not take. Our networks use under twenty operations, so we write the graph ourselves.
"""
