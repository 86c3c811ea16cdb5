"""Grading of transcripts: typed assertions, scripts, model judges, and the certification of graders."""
