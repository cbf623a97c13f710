"""What the instructions of gfx90a and gfx942 do. program.py turns each into a `Step`."""
