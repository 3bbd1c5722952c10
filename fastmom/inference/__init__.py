"""`infer` and `diagnose`. They build on a `Fit`, in NumPy, since their work is matrix products."""
