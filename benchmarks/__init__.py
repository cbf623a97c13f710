"""Speed and memory, measured against compiling one instance in the same run."""
