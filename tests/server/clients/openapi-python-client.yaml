# Without this the generator leaves out the plots' responses.
content_type_overrides:
  image/svg+xml: text/plain
