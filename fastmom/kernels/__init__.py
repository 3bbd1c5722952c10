"""Compiled building blocks, callable from Python and from your own `@njit` code.

Kernels work in place on buffers that the caller owns. They never allocate, raise or warn, and
they stay inside their buffers whatever the arguments.
"""
