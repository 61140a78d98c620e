"""From a source and options to a key and edits. Nothing here writes or keeps state."""
