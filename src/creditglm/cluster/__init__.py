"""Row work on a Dask cluster, whose workers share nothing but fsspec storage."""
