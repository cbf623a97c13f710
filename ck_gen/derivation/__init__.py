"""Work out an instance's fields from the few that its user decides. See docs/deriving.md."""
