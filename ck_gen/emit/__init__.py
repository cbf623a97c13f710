"""Write catalogs out as source code."""
