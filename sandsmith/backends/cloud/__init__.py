"""What the backends on cloud services share."""
