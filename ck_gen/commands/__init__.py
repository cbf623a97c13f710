"""What a command does beyond one call of the API. Nothing here knows click."""
