"""Present the orchard's state."""
