"""Running methods over protocols, and reporting what they did. All of it runs on the host."""
