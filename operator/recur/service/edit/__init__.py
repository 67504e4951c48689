"""Plans an edit of one occurrence, of those that follow it, or of a whole series."""
