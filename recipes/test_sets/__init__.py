"""The recipe of the test sets that benchmarks/kwsbench.py takes."""
