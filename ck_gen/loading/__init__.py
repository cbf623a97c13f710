"""From what users name (sources, databases, specs, manifests) to a catalog."""
