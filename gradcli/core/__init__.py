"""Small records and services that every part shares."""
