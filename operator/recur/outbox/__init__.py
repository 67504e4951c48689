"""Records on their way from jobs' documents to whatever consumes them."""
