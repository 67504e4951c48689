"""The error that services raise."""


class ServiceError(Exception):
    """What the user asked for cannot be done, and the message tells them why."""
