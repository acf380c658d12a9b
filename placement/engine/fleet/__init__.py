"""The clusters as columns, and which of them match a term or carry a taint."""
