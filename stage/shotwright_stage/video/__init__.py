"""Video files, read and written by the backend and by the add-on's worker."""
