"""From what users pass to bins, targets and weights on a device."""
