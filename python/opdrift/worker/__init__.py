"""The process that runs programs for a backend. It needs only Python 3.8 and the framework."""
