"""Tests of what Petrel survives, and the soak command."""
