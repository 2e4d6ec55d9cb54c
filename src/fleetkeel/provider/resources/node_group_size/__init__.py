"""The resource `fleetkeel_eks_node_group_size`: a managed node group's sizes and its handover."""
