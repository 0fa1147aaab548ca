"""What every layer shares: source text, positions, findings, edits, rules and errors."""
