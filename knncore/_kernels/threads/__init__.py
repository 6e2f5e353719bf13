"""Runs tasks on threads, with progress and Ctrl-C."""
