"""What to announce, and sending it."""
