"""`recur edit`, on a cluster or in files."""
