"""Files and text cells to typed Arrow batches, by one set of rules for every caller."""
