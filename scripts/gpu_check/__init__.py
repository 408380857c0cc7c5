"""Checks and times Whorl on a real GPU, starting with the most valuable items, and ends within eight minutes.

Each result is saved at once. A crash or a hang fails one item, and running the same command again resumes the check.
The exit status is 1 if an item failed, and otherwise 3 if any is left to do.
"""
