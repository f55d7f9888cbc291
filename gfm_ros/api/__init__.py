"""The season and the workflows, which the command and the nodes call."""
