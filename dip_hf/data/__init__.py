"""The user's data: read, sampled, and written again with edits."""
