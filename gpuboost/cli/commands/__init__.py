"""What each command does with its options, and what only commands share."""
