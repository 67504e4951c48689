"""`recur convert`, from CronJobs to RecurringJobs."""
