"""The Python API: validate once, call a solver, turn its status into an error or a warning."""
