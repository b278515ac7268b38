"""A ladder's files, and how they change safely. It knows nothing of logs or of ratings."""
