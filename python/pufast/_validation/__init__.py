"""Checks and conversions, made once at the door of each public function."""
