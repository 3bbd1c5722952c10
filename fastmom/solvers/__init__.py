"""Compiled solvers. They report through status codes, and never raise or warn."""
