// The macros of this header come from the command line, by GPU.
