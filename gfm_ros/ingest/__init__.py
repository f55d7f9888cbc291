"""Turn photos, videos, bags and cameras into frames."""
