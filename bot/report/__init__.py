"""Build a Report and render it as check run Markdown, annotations, terminal text, HTML and JSON."""
