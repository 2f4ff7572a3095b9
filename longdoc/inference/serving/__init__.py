"""The HTTP server of `longdoc serve`."""
