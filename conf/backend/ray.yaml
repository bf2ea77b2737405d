# The cluster at backend.address, or else an embedded Ray.
name: ray
