"""Which device operations a source instantiates, with which arguments, and where.

This package alone touches libclang, in worker processes only, and it knows no family.
"""
