"""What runs only in a worker process, where libclang is loaded."""
