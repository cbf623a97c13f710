"""Problems: what is to be computed, apart from the instance that computes it.

Each package in this folder is one kind of problem, and defines `KIND`. Nothing else lists them.
Its C++ is in the folder of the same name in templates/problems.
"""
