"""Times and inspects a program's kernels, one at a time."""
