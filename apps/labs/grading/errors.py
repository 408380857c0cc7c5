class UsageError(Exception):
    """A flag, file or machine with which nothing can be graded. The exit status is 2."""


class SubmissionError(Exception):
    """A fault of the submission that keeps all checks from running."""
