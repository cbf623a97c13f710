"""Files, the cache, stored formats, tables and progress. Nothing here knows CK."""
