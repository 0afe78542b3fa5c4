"""One file for each built-in backend. docs/backends.md describes what such a file may hold.

A reproducer quotes these files' functions, so each imports what it needs and uses no helper.
"""
