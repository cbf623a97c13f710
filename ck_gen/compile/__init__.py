"""Compile instances with the user's HIP compiler, and report on them."""
