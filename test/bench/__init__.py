"""The benchmark: runs the workloads of `program/` on each rmw in turn, and compares them."""
