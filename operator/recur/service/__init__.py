"""What users ask about jobs and do to them, apart from any user interface. Nothing here prints."""
