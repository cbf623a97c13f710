"""What the instructions do. decoding.py turns each into a `Step`, and program.py runs those."""
