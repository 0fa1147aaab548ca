"""What an application runs, and what it only carries along."""
