"""Shows `streamkws listen` live on a terminal."""
