"""Reading the database that Argo keeps its archive and its offloaded nodes in. Nothing here writes."""
