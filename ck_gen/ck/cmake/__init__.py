"""Run a copy of CK's CMake files against stand-ins."""
