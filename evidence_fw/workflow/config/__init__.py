"""From the words of a command or a study file to checked settings."""
