"""Settle what a library holds, with the parser and the tuned tables, and have it written."""
