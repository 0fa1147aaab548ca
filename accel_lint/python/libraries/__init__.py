"""What a project asks of its libraries, in its code and in the configuration files that it loads."""
