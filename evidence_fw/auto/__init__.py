"""All that is added to the textbook: starts, the search, the committee and its calibration."""
