"""Results drawn as SVG."""
