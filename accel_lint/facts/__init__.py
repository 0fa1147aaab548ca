"""What is known of backends, torch releases and packages, as TOML tables, and their readers."""
