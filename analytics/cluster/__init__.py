"""The cluster over time: its nodes, its pools, their free room, and which pods fit them."""
