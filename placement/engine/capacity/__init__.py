"""What is promised on each cluster, and how much room that leaves."""
