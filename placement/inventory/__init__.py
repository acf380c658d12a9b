"""ClusterProfiles from the clusters that Argo CD or Cluster API knows."""
