"""The errors that people read. Each message names the cause and the fix."""


class ConfigurationError(ValueError):
    """A configuration that cannot work, found before anything is deployed."""


class OperationError(Exception):
    """Something in a live account or workspace stopped an operation."""
