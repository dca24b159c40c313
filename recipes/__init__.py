"""Scripts that rebuild the shipped models and the test sets from public corpora; see README.md."""
