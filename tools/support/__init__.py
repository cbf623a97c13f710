"""What the tools, the benchmarks and the tests share."""
