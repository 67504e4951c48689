"""This replica among the others: its heartbeat, the election, and whether it is fit to act."""
