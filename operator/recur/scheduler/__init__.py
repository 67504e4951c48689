"""The reconciler, which alone changes jobs' states, and the services of a term that report to it."""
