"""One module for each watermark. Each takes a bench and keywords of `mark`."""
