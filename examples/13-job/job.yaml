# A placeholder for the manifest that runs a move as a Kubernetes Job.
