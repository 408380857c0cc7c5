"""Compiles a student's file, runs a lab's checks on it, and explains and scores the outcome."""
