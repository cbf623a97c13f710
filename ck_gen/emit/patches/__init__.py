"""Every edit to CK's text. The edits go into what ck-gen emits, never into the tree.

Each one first checks that the tree has the text that it was written for, and report.py tells the
user of those that don't apply. Their C++ is in templates/patches.
"""
