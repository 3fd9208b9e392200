# For openapi-python-client, which has no type for an image.
content_type_overrides:
  image/png: application/octet-stream
  image/svg+xml: application/octet-stream
