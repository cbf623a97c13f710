"""Edits to the text of CK's headers. They go into what ck-gen emits, never into the tree."""
