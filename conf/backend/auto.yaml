# Ray if a cluster is named, and threads otherwise.
name: auto
