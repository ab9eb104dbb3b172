"""The base classes that every algorithm and distribution extends, and what they share."""
