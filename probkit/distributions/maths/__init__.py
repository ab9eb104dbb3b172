"""The arithmetic behind families and supports. It takes plain and traced arrays alike."""
