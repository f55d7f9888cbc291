"""Put each observation down to a tree and keep the season."""
