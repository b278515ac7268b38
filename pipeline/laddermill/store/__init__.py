"""What a ladder keeps: matches, checkpoints and versions, and how they change safely."""
